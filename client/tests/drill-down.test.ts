// Tests the requests for the rows behind a cell.

import assert from "node:assert/strict";
import { test } from "node:test";

import { type Table, type TableCell, canDrillDown, drillDown } from "enact-client";

import { ORIGIN, network, openPage } from "./page.ts";
import { BY_PROJECT, listOf } from "./tables.ts";

openPage();

const { query } = BY_PROJECT.drill_down;

async function bodyFor(table: Table, cell: TableCell, cursor?: string | null): Promise<unknown> {
  const { fetch, requests } = network(() => Response.json(listOf(["One"])));
  assert.deepEqual(await drillDown("/actions", "task-stats", table, cell, { fetch, cursor }), listOf(["One"]));

  const [request] = requests;
  assert.deepEqual([request?.method, request?.url], ["POST", `${ORIGIN}/actions/task-stats`]);
  return request?.json();
}

test("a row is identified by its values, even null ones, in the order that the server gives", async () => {
  const table = {
    ...BY_PROJECT,
    rows: [{ project: null, created: "2026-02-01", tasks: 7 }],
    drill_down: { ...BY_PROJECT.drill_down, row: ["created", "project"] },
  };
  assert.deepEqual(await bodyFor(table, { row: 0, column: "tasks" }), {
    ...query,
    drill_down: { row: ["2026-02-01", null], column: "tasks" },
  });
});

test("a cell of the totals has no row", async () => {
  const body = await bodyFor(BY_PROJECT, { row: "totals", column: "tasks" }, null);
  assert.deepEqual(body, { ...query, drill_down: { column: "tasks" } });
});

test("a further page is the same request with a cursor", async () => {
  const body = await bodyFor(BY_PROJECT, { row: 0, column: "tasks" }, "next");
  assert.deepEqual(body, { ...query, drill_down: { row: ["Other"], column: "tasks" }, cursor: "next" });
});

const SHORTENED = `${"🎉".repeat(999)}…`;
const CLOSED: Record<string, [Table, TableCell]> = {
  "a column that the server does not list": [BY_PROJECT, { row: 0, column: "tasks_change" }],
  "a bar after the last row": [BY_PROJECT, { row: 2, column: "tasks" }],
  "totals that the table does not have": [
    { ...BY_PROJECT, totals: undefined },
    { row: "totals", column: "tasks" },
  ],
  "a table without a drill-down": [
    { ...BY_PROJECT, drill_down: undefined },
    { row: 0, column: "tasks" },
  ],
  "a group whose text was shortened": [
    { ...BY_PROJECT, rows: [{ project: SHORTENED }] },
    { row: 0, column: "tasks" },
  ],
};

for (const [what, [table, cell]] of Object.entries(CLOSED)) {
  test(`${what} cannot be opened`, async () => {
    const { fetch, requests } = network(() => Response.json({}));
    await assert.rejects(drillDown("/actions", "task-stats", table, cell, { fetch }), TypeError);
    assert.deepEqual([canDrillDown(table, cell), requests], [false, []]);
  });
}
