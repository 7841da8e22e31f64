import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";

import { followChanges, onTouch } from "enact-client";

import { events, network, openPage, stopTheClock } from "./page.ts";

const MINUTE = 60_000;

function follow(t: TestContext, answer: Parameters<typeof network>[0]) {
  const [page, pass, { fetch, requests }] = [openPage(), stopTheClock(t), network(answer)];
  const [touched, ends]: [string[], number[]] = [[], []];
  const stopListening = onTouch(["*"], (keys) => touched.push(...keys));
  const stop = followChanges("/actions", { fetch, onEnd: ({ status }) => ends.push(status) });
  t.after(async () => {
    stop();
    await pass(150);
    stopListening();
  });
  return { page, pass, requests, touched, ends, stop };
}

/** Returns a stream that sends `chunks`, and then stays open until its request is aborted. */
function open({ signal }: Request, ...chunks: string[]): Response {
  const start = (stream: ReadableStreamDefaultController): void => {
    for (const chunk of chunks) stream.enqueue(new TextEncoder().encode(chunk));
    signal.addEventListener("abort", () => stream.error(signal.reason));
  };
  return new Response(new ReadableStream({ start }));
}

const quiet = (): Response => events({ cursor: "1", touches: [] });

test("it streams, and resumes from its cursor", async (t) => {
  const { pass, requests, touched } = follow(t, (sent, earlier) =>
    earlier === 0
      ? events({ cursor: "a+b", touches: [] })
      : open(sent, ':\n\nid: c\ndata: {"cursor":"c","tou', 'ches":["tasks"]}\n\n'),
  );
  await pass(10_000);
  assert.deepEqual(touched, ["*", "tasks"]);
  const asked = requests.map(({ method, url }) => `${method} ${url}`);
  assert.deepEqual(asked, [
    "GET https://app.test/actions/_changes",
    "GET https://app.test/actions/_changes?since=a%2Bb",
  ]);
});

const brokenStreams: Record<string, (sent: Request) => Response | Promise<Response>> = {
  "is refused": () => new Response("", { status: 502 }),
  "cannot connect": () => Promise.reject(new TypeError("fetch failed")),
  "is held back by a proxy": (sent) => open(sent),
};
for (const [trouble, stream] of Object.entries(brokenStreams)) {
  test(`it polls if the stream ${trouble}, and later tries the stream again`, async (t) => {
    const { pass, requests, touched } = follow(t, (sent, earlier) =>
      sent.method === "GET" ? stream(sent) : Response.json({ cursor: `${earlier}`, touches: ["tasks"] }),
    );
    await pass(11_000);
    assert.deepEqual([await requests[1]?.json(), await requests[2]?.json()], [{ since: null }, { since: "1" }]);
    assert.deepEqual(touched.slice(0, 2), ["*", "tasks"]);
    await pass(MINUTE);
    assert.equal(requests.filter(({ method }) => method === "GET").length, 2);
  });
}

test("it sleeps while the tab is hidden, and catches up", async (t) => {
  const { page, pass, requests } = follow(t, (sent) => open(sent, 'data: {"cursor":"1","touches":[]}\n\n'));
  const hide = async (hidden: boolean): Promise<void> => {
    Object.assign(page, { hidden }).dispatchEvent(new Event("visibilitychange"));
    await pass(hidden ? 5 * MINUTE : 0);
  };
  await pass(1000);
  await hide(true);
  assert.deepEqual([requests.length, requests[0]?.signal.aborted], [1, true]);
  await hide(false);
  assert.match(requests[1]?.url ?? "", /since=1$/);
});

test("it sleeps ten minutes after the user's last activity, and wakes at the next", async (t) => {
  const { page, pass, requests } = follow(t, quiet);
  const askedWithin = async (milliseconds: number): Promise<boolean> => {
    const before = requests.length;
    await pass(milliseconds);
    return requests.length > before;
  };
  await pass(5 * MINUTE);
  page.dispatchEvent(new Event("keydown"));
  await pass(10 * MINUTE - 5000);
  assert.equal(await askedWithin(5000), true);
  assert.equal(await askedWithin(30 * MINUTE), false);
  page.dispatchEvent(new Event("pointermove"));
  assert.equal(await askedWithin(5000), true);
});

for (const status of [401, 403, 404]) {
  test(`it stops for good on ${status}, streaming or polling`, async (t) => {
    const { page, pass, requests, ends } = follow(t, (_, earlier) => {
      return new Response("", { status: status === 403 && earlier === 0 ? 502 : status });
    });
    await pass(MINUTE);
    page.dispatchEvent(new Event("keydown"));
    await pass(MINUTE);
    assert.deepEqual([requests.length, ends], [status === 403 ? 2 : 1, [status]]);
  });
}

test("it sends no request once it is stopped", async (t) => {
  const { page, pass, requests, stop } = follow(t, quiet);
  stop();
  page.dispatchEvent(new Event("keydown"));
  await pass(MINUTE);
  assert.equal(requests.length, 1);
});
