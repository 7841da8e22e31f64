import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";

import { QueryClient, QueryObserver } from "@tanstack/react-query";
import { callAction, holdRefresh, onTouch, touch } from "enact-client";
import { actionMutation, actionQuery, invalidateOnTouch } from "enact-client/query";

import { createTask, listTasks } from "../../examples/board/web/src/actions.ts";
import { network, openPage, stopTheClock } from "./page.ts";

openPage();
const params = { team: "acme" };

function listen(t: TestContext, ...keys: string[]): (readonly string[])[] {
  const refreshes: (readonly string[])[] = [];
  t.after(onTouch(keys, (touched) => refreshes.push(touched)));
  return refreshes;
}

test("invalidations within 150 ms cause one refresh", async (t) => {
  const [pass, refreshes] = [stopTheClock(t), listen(t, "*")];
  touch(["tasks"]);
  await pass(149);
  touch(["tasks", "profile"]);
  assert.equal(refreshes.length, 0);
  await pass(1);
  assert.deepEqual(refreshes, [["tasks", "profile"]]);
  await pass(1000);
  assert.equal(refreshes.length, 1);
});

test("a listener receives its own keys, and *", async (t) => {
  const [pass, refreshes] = [stopTheClock(t), listen(t, "tasks")];
  for (const key of ["profile", "tasks", "*"]) {
    touch([key]);
    await pass(150);
  }
  assert.deepEqual(refreshes, [["tasks"], ["*"]]);
});

test("a refresh waits until no editor has unsaved work", async (t) => {
  const [pass, refreshes] = [stopTheClock(t), listen(t, "tasks")];
  touch(["tasks"]);
  const [first, second] = [holdRefresh(), holdRefresh()];
  first();
  first();
  await pass(1000);
  assert.equal(refreshes.length, 0);
  second();
  await pass(150);
  assert.deepEqual(refreshes, [["tasks"]]);
});

test("only a write that completes invalidates its keys", async (t) => {
  const [pass, refreshes] = [stopTheClock(t), listen(t, "*")];
  const { fetch } = network((_, earlier) => Response.json({}, { status: earlier === 0 ? 403 : 200 }));
  await assert.rejects(callAction(createTask, { title: "A" }, { params, fetch }));
  await callAction({ ...listTasks, touches: ["tasks"] }, {}, { params, fetch });
  await pass(150);
  assert.equal(refreshes.length, 0);
  await callAction(createTask, { title: "A" }, { params, fetch });
  await pass(150);
  assert.deepEqual(refreshes, [["tasks"]]);
});

test("a mutation refetches the queries that it invalidates, and no others", async (t) => {
  const [pass, client] = [stopTheClock(t), new QueryClient()];
  t.after(invalidateOnTouch(client));
  const watch = (team: string, touches?: string[]): Request[] => {
    const { fetch, requests } = network(() => Response.json({ tasks: [] }));
    const query = actionQuery(listTasks, {}, { params: { team }, fetch, touches });
    t.after(new QueryObserver(client, query).subscribe(() => {}));
    return requests;
  };
  const fetches = [watch("a", ["tasks"]), watch("b", ["profile"]), watch("c")];
  await pass(0);
  await actionMutation(createTask, { params, fetch: network(() => Response.json({})).fetch }).mutationFn({
    title: "A",
  });
  await pass(150);
  assert.deepEqual(
    fetches.map(({ length }) => length),
    [2, 1, 2],
  );
});

test("a write cannot be a query", () => {
  assert.throws(() => actionQuery(createTask, { title: "A" }, { params }), /not a Read/);
});
