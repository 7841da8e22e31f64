// Tests where the CSRF token is sent. `package.test.ts` tests redirects in a real browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";

import { Chat } from "@ai-sdk/react";
import { type Connection, callAction, drillDown, followChanges, refreshTable } from "enact-client";
import { createCopilot } from "enact-client/ai-sdk";

import { updateProfile } from "../../examples/board/web/src/actions.ts";
import { ORIGIN, network, openPage } from "./page.ts";
import { BY_PROJECT } from "./tables.ts";

const senders: Record<string, (connection: Connection) => Promise<unknown>> = {
  "a call": (connection) => callAction(updateProfile, { name: "A" }, connection),
  "a table's refresh": (connection) => refreshTable("/actions", "ref", connection),
  "a drill-down": (connection) => drillDown("/actions", "stats", BY_PROJECT, { row: 0, column: "tasks" }, connection),
  "a chat's message": (connection) =>
    new Chat(createCopilot("/copilot", connection).options).sendMessage({ text: "A" }),
  "a chat's stop": (connection) => createCopilot("/copilot", connection).stop(),
  "the feed": async (connection) => {
    const stop = followChanges("/actions", connection);
    await setImmediate();
    stop();
  },
};

const FOREIGN = [
  "https://other.test",
  "//other.test",
  "/\\other.test",
  "http://app.test",
  `${ORIGIN}:8443`,
  `${ORIGIN}.other.test`,
];

for (const [sender, send] of Object.entries(senders)) {
  const tokensSent = async (connection: Connection): Promise<string[]> => {
    const { fetch, requests } = network(() => Response.json({ cursor: "1", touches: [] }));
    await send({ ...connection, fetch });
    assert.ok(requests.some(({ method }) => method === "POST"));
    return requests.flatMap(({ headers }) => headers.get("x-xsrf-token") ?? []);
  };

  test(`${sender} sends the token to the page's origin, or with credentials: include`, async () => {
    openPage();
    assert.deepEqual(await tokensSent({}), ["secret"]);
    assert.deepEqual(await tokensSent({ baseUrl: `${ORIGIN}/api/` }), ["secret"]);
    assert.deepEqual(await tokensSent({ baseUrl: "https://other.test", credentials: "include" }), ["secret"]);
  });

  test(`${sender} sends the token nowhere else`, async () => {
    const page = openPage();
    for (const baseUrl of FOREIGN) assert.deepEqual(await tokensSent({ baseUrl }), [], baseUrl);
    page.baseURI = "https://other.test/";
    assert.deepEqual(await tokensSent({}), [], "under a <base> element");
  });
}

test("a token that goes to another origin follows no redirect from there", async () => {
  openPage();
  const { fetch, requests } = network(() => Response.json({}));
  await callAction(updateProfile, { name: "A" }, { fetch, baseUrl: "https://other.test", credentials: "include" });
  assert.equal(requests[0]?.redirect, "error");
});
