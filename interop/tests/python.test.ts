// The official Python client against the board.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

import { setting, startBoard } from "./board.ts";

const board = await startBoard();
const token = board.token("member@acme.test", "actions:read", "actions:write");

for (const [mode, version] of [
  ["auto", "2026-07-28"],
  ["legacy", "2025-11-25"],
] as const) {
  test(`the Python client lists and calls tools on ${version}`, () => {
    const args = ["tests/client.py", `${board.url}/mcp/t/acme`, token, mode];
    assert.deepEqual(JSON.parse(execFileSync(setting("PYTHON"), args, { encoding: "utf8" })), {
      version,
      tools: ["create-task", "import-tasks", "list-tasks", "show-task", "task-stats", "update-task", "workload"],
      created: "Done.",
      newest: `From Python, ${mode}`,
    });
  });
}
