// Tests paging against a real board, while tasks are being added to it.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";

import { InfiniteQueryObserver, QueryClient } from "@tanstack/react-query";
import { actionPages, callAction } from "enact-client";
import { actionInfiniteQuery, actionQuery, invalidateOnTouch } from "enact-client/query";

import { type Tasks, listTasks, rest } from "../../examples/board/web/src/actions.ts";
import { startBoard } from "../../interop/tests/board.ts";
import { network } from "./page.ts";

const board = await startBoard();
const headers = { authorization: `Bearer ${board.token("owner@acme.test", "*")}` };
const options = { baseUrl: board.url, headers, params: { team: "acme" } };

/** Adds a task for each number, with a title such as `Walked 1`. */
async function addTasks(prefix: string, ...numbers: number[]): Promise<void> {
  for (const number of numbers) await callAction(rest.createTask, { title: `${prefix} ${number}` }, options);
}

/** Returns the numbers in the titles of the tasks on each page. */
function numbersOn(pages: Tasks[] = []): number[][] {
  return pages.map(({ tasks }) => tasks.map(({ title }) => Number(title.split(" ").at(-1))));
}

function newClient(t: TestContext): QueryClient {
  const client = new QueryClient();
  t.after(() => client.clear());
  return client;
}

for (const [route, action] of Object.entries({ generated: listTasks, REST: rest.listTasks })) {
  test(`actionPages yields each task of a ${route} route once, while others are added`, async () => {
    const search = `Walked ${route}`;
    await addTasks(search, 1, 2, 3, 4, 5);

    const pages: Tasks[] = [];
    for await (const page of actionPages(action, { search, limit: 2 }, options)) {
      pages.push(page);
      await addTasks(search, 9);
    }

    assert.deepEqual(numbersOn(pages), [[5, 4], [3, 2], [1]]);
  });
}

test("actionPages requests no page that the loop does not ask for", async () => {
  const { fetch, requests } = network((sent) => globalThis.fetch(sent));

  for await (const page of actionPages(rest.listTasks, {}, { ...options, fetch })) {
    if (page.next_cursor) break;
  }

  assert.equal(requests.length, 1);
});

test("a page without a next_cursor field is the last", async () => {
  const { fetch } = network(() => Response.json({ tasks: [] }));

  assert.deepEqual(await Array.fromAsync(actionPages(listTasks, {}, { ...options, fetch })), [{ tasks: [] }]);
});

test("a cursor in the input says where the first page starts", async (t) => {
  await addTasks("Resumed", 1, 2, 3);
  const first = await callAction(listTasks, { search: "Resumed", limit: 1 }, options);
  const input = { search: "Resumed", limit: 1, cursor: first.next_cursor ?? "" };

  const walked = await Array.fromAsync(actionPages(listTasks, input, options));
  const queried = await newClient(t).fetchInfiniteQuery({
    ...actionInfiniteQuery(listTasks, input, options),
    pages: 5,
  });

  assert.deepEqual(numbersOn(walked), [[2], [1]]);
  assert.deepEqual(numbersOn(queried.pages), [[2], [1]]);
});

test("an infinite query loads each task once while others are added, and reloads when invalidated", async (t) => {
  await addTasks("Scrolled", 1, 2, 3, 4, 5);
  const client = newClient(t);
  const query = actionInfiniteQuery(
    rest.listTasks,
    { search: "Scrolled", limit: 2 },
    { ...options, touches: ["tasks"] },
  );
  // The query never becomes stale, so only an invalidation can reload it.
  const observer = new InfiniteQueryObserver(client, { ...query, staleTime: Infinity });
  const shown = (): number[][] => numbersOn(observer.getCurrentResult().data?.pages);

  await observer.refetch();
  for (let added = 6; observer.getCurrentResult().hasNextPage; added++) {
    await addTasks("Scrolled", added);
    await observer.fetchNextPage();
  }
  assert.deepEqual(shown(), [[5, 4], [3, 2], [1]]);

  t.after(observer.subscribe(() => {}));
  t.after(invalidateOnTouch(client));
  await addTasks("Scrolled", 8);

  await t.waitFor(() => assert.deepEqual(shown().flat(), [8, 7, 6, 5, 4, 3]), { timeout: 10_000 });
});

test("an infinite query and a plain query of the same call are cached apart", async (t) => {
  const client = newClient(t);
  const [plain, infinite] = [actionQuery(listTasks, {}, options), actionInfiniteQuery(listTasks, {}, options)];
  await client.fetchQuery(plain);
  await client.fetchInfiniteQuery(infinite);

  const keys = [plain.queryKey, infinite.queryKey, ["enact", "list-tasks"]];
  const matches = keys.map((queryKey) => client.getQueriesData({ queryKey }).length);

  assert.deepEqual(matches, [1, 1, 2]);
});

test("a write cannot be paged", async () => {
  const write = { ...listTasks, effect: "write" } as const;

  assert.throws(() => actionInfiniteQuery(write, {}, options), /not a Read/);
  await assert.rejects(actionPages(write, {}, options).next(), /not a Read/);
});
