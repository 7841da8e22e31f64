import assert from "node:assert/strict";
import { test } from "node:test";

import { type FeedStatus, followChanges, onTouch } from "enact-client";

import { events, network, openPage, stopTheClock } from "./page.ts";

test("the feed says when it is live, offline, paused and ended, and refreshes all after an outage", async (t) => {
  const [page, pass] = [openPage(), stopTheClock(t)];
  let status = 200;
  const changes = { cursor: "1", touches: [] };
  const { fetch } = network(({ method }) => {
    if (status !== 200) return new Response("", { status });
    return method === "GET" ? events(changes) : Response.json(changes);
  });

  const [statuses, touched]: [FeedStatus[], string[]] = [[], []];
  t.after(onTouch(["*"], (keys) => touched.push(...keys)));
  t.after(followChanges("/actions", { fetch, onStatus: (next) => statuses.push(next) }));

  for (status of [200, 502, 200]) await pass(10_000);
  assert.deepEqual(touched, ["*", "*"]);

  status = 401;
  for (page.hidden of [true, false]) page.dispatchEvent(new Event("visibilitychange"));
  await pass(1_000);

  assert.deepEqual(statuses, ["connecting", "live", "offline", "live", "paused", "connecting", "ended"]);
});
