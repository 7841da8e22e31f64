// Tests calls against a real board, over a network that a test can break.

import assert from "node:assert/strict";
import { test } from "node:test";

import { ActionError, NetworkError, RateLimitError, ValidationError, callAction, request } from "enact-client";

import { attachFile, createTask, getShowTask, listTasks } from "../../examples/board/web/src/actions.ts";
import { startBoard } from "../../interop/tests/board.ts";
import { network, openPage } from "./page.ts";

const board = await startBoard({ BOARD_RATE_LIMIT: "1" });
const page = openPage(board.url);
const params = { team: "acme" };

const jar = new Map<string, string>();
async function withCookies(url: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  const sent = new Request(url, init);
  sent.headers.set("cookie", [...jar.values()].join("; "));
  const response = await fetch(sent);
  for (const [pair = ""] of response.headers.getSetCookie().map((line) => line.split(";"))) {
    jar.set(pair.split("=")[0] ?? "", pair);
    page.cookie = jar.get("XSRF-TOKEN") ?? "";
  }
  return response;
}
const options = { params, fetch: withCookies };
await request("/login", {
  fetch: withCookies,
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify({ email: "owner@acme.test", password: "password" }),
});

async function countOf(search: string): Promise<number> {
  return (await callAction(listTasks, { search }, options)).tasks.length;
}

async function errorOf(work: Promise<unknown>): Promise<unknown> {
  return work.then(
    () => assert.fail("it went through"),
    (error: unknown) => error,
  );
}

test("a call whose responses are lost is retried, and writes once", async () => {
  const cutShort = new ReadableStream({ pull: (stream) => stream.error(new TypeError("terminated")) });
  const { fetch, requests } = network(async (sent, earlier) => {
    const response = await withCookies(sent);
    if (earlier === 0) throw new TypeError("fetch failed");
    return earlier === 1 ? new Response(cutShort) : response;
  });
  const task = await callAction(createTask, { title: "Only once" }, { params, fetch });
  assert.deepEqual([task.title, requests.length, await countOf("Only once")], ["Only once", 3, 1]);
});

test("two calls write twice, unless they share a key", async () => {
  for (const idempotencyKey of [undefined, undefined, "mine", "mine"]) {
    await callAction(createTask, { title: "Thrice" }, { ...options, idempotencyKey });
  }
  assert.equal(await countOf("Thrice"), 3);
});

test("a file makes the call multipart, and a mounted route takes its parameters", async () => {
  const { id } = await callAction(createTask, { title: "With a file" }, options);
  const attached = await callAction(attachFile, { task: id, file: new File(["héllo"], "notes.txt") }, options);
  assert.deepEqual(attached, { name: "notes.txt", size: 6 });
  const shown = await callAction(getShowTask, {}, { ...options, params: { team: "acme", task: id } });
  assert.equal(shown.title, "With a file");
});

test("a stale CSRF token is replaced, and the call goes through once", async () => {
  page.cookie = "XSRF-TOKEN=stale";
  await callAction(createTask, { title: "After a stale token" }, options);
  assert.equal(await countOf("After a stale token"), 1);
});

test("a network failure is a NetworkError, after two more tries", async () => {
  const cause = new TypeError("fetch failed");
  const { fetch, requests } = network(() => Promise.reject(cause));
  const error = await errorOf(callAction(createTask, { title: "Lost" }, { params, fetch }));
  assert.ok(error instanceof NetworkError);
  assert.deepEqual([error.status, error.code, error.cause, requests.length], [0, "network", cause, 3]);
});

test("a 422 is a ValidationError with each field's messages", async () => {
  const error = await errorOf(callAction(createTask, { title: "", points: 101 }, options));
  assert.ok(error instanceof ValidationError);
  assert.deepEqual([error.code, Object.keys(error.errors).toSorted()], ["invalid", ["points", "title"]]);
  assert.match(error.errors.points?.[0] ?? "", /100/);
  assert.match(error.requestId ?? "", /^[\da-f-]{36}$/);
});

test("a 429 is a RateLimitError that says how long to wait", async () => {
  await request("/teams/acme/copilot", options);
  const error = await errorOf(request("/teams/acme/copilot", options));
  assert.ok(error instanceof RateLimitError);
  assert.ok(error.retryAfter && error.retryAfter <= 60);
});

test("a response that is not Enact's is an ActionError, and is not retried", async () => {
  for (const status of [200, 502]) {
    const { fetch, requests } = network(() => new Response("<h1>A proxy's page</h1>", { status }));
    const error = await errorOf(callAction(createTask, { title: "A" }, { params, fetch }));
    assert.ok(error instanceof ActionError);
    assert.deepEqual([error.status, error.code, requests.length], [status, "unexpected", 1]);
  }
});

test("an abort gives its own reason, and is not retried", async () => {
  const { fetch, requests } = network((sent) => withCookies(sent));
  const signal = AbortSignal.abort("enough");
  assert.equal(await errorOf(callAction(createTask, { title: "A" }, { params, fetch, signal })), "enough");
  assert.equal(requests.length, 1);
});

test("a GET's input is its query string, spelt as a form's", async () => {
  const { fetch, requests } = network(() => Response.json({}));
  const input = { by: { name: "a&b" }, tags: ["x", "y"], open: true, due: null, absent: undefined };
  await callAction({ name: "find", method: "GET", path: "/find", effect: "read", touches: [] }, input, { fetch });
  const query = Object.fromEntries(new URL(requests[0]?.url ?? "").searchParams);
  assert.deepEqual(query, { "by[name]": "a&b", "tags[0]": "x", "tags[1]": "y", open: "true", due: "" });
});
