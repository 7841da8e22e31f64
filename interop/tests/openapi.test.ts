// Checks the board's OpenAPI document with a validator, and against the running board.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { setting, startBoard } from "./board.ts";

const board = await startBoard({ RUST_LOG: "error" });
writeFileSync(join(board.directory, "openapi.json"), board.run("openapi"));

async function python(program: string, ...args: string[]): Promise<string> {
  const child = spawn(join(dirname(setting("PYTHON")), program), args, {
    cwd: board.directory,
    env: { COLUMNS: "200" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, "close")]);
  assert.equal(code, 0, output);
  return output;
}

test("a validator accepts the document", async () => {
  assert.match(await python("openapi-spec-validator", "--schema", "3.1", "openapi.json"), /OK/);
});

test("schemathesis finds no 500, and no reply that differs from the document", async () => {
  // Any other team or task gets a 404 before the rest of the request is read, so pin both values.
  writeFileSync(join(board.directory, "schemathesis.toml"), '[parameters]\n"path.team" = "acme"\n');
  const checks = ["status_code", "content_type", "response_headers", "response_schema"].map(
    (it) => `${it}_conformance`,
  );
  const output = await python(
    "schemathesis",
    ...`run openapi.json --url ${board.url} --seed 1 --max-examples 40 --phases examples,coverage,fuzzing --no-color`.split(
      " ",
    ),
    "--checks",
    ["not_a_server_error", ...checks].join(","),
    "--header",
    `Authorization: Bearer ${board.token("owner@acme.test", "*")}`,
  );
  assert.match(output, /Tested: 12\b/);
});
