// Tests two nodes of the board behind real nginx, with TLS and under the prefix /board.

import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type TestContext, after, test } from "node:test";
import { setTimeout } from "node:timers/promises";

import {
  Client,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import type { Page } from "playwright-core";

import { script, withTheMock } from "../../examples/board/web/tests/model.ts";
import { startBoard } from "./board.ts";
import { HOST, freePorts, startNginx } from "./nginx.ts";
import { browser, serve } from "./person.ts";

/** A stream that nginx holds back never arrives, so its test would otherwise wait for ever. */
const UNLESS_STUCK = { timeout: 120_000 };

const NOTES = { name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("Some text.") };

const ports = await freePorts();
const origin = `https://${HOST}:${ports.https}`;
const site = `${origin}/board`;

const data = mkdtempSync(join(tmpdir(), "board-data-"));
const env = {
  ...withTheMock,
  BOARD_PUBLIC_URL: site,
  BOARD_CLIENT_ADDRESS_HEADER: "X-Real-IP",
  DATABASE_URL: `sqlite://${data}/board.db`,
  ENACT_ENV: "production",
  ENACT_KEY: randomBytes(32).toString("base64"),
};
const [first, second] = [await startBoard(env), await startBoard(env)];
after(() => rmSync(data, { recursive: true }));

const nginx = await startNginx(ports, [new URL(first.url).host, new URL(second.url).host]);
const bearer = { authorization: `Bearer ${first.token("owner@acme.test", "*")}` };

const newClient = () => new Client({ name: "interop", version: "1.0.0" });

type HeaderValues = Record<string, string>;

function get(path: string, headers: HeaderValues = bearer): Promise<Response> {
  return nginx.fetch(new URL(path, origin), { headers });
}

function post(path: string, body: object, headers: HeaderValues = bearer, from?: string): Promise<Response> {
  const asJson = { ...headers, "content-type": "application/json" };
  return nginx.fetch(new URL(path, origin), { method: "POST", headers: asJson, body: JSON.stringify(body) }, from);
}

async function json<T = Record<string, unknown>>(response: Response, status = 200): Promise<T> {
  const text = await response.text();
  assert.equal(response.status, status, text);
  return JSON.parse(text) as T;
}

async function createTask(title: string, headers: HeaderValues = {}): Promise<number> {
  const response = await post("/board/teams/acme/tasks", { title }, { ...bearer, ...headers });
  return (await json<{ id: number }>(response, 201)).id;
}

async function countTasks(search: string): Promise<number> {
  const response = await post("/board/teams/acme/actions/count-tasks", { search });
  return (await json<{ todo: number }>(response)).todo;
}

/** Signs in, and returns the headers that a page's script would then send. */
async function sessionOf(email: string): Promise<HeaderValues> {
  const response = await post("/board/login", { email, password: "password" }, { origin });
  await json(response);

  const cookies = response.headers.getSetCookie().map((line) => line.split(";")[0]);
  const cookie = cookies.join("; ");
  return { cookie, origin, "x-xsrf-token": /XSRF-TOKEN=([^;]+)/.exec(cookie)?.[1] ?? "" };
}

/** Opens `url` in a new browser profile, and signs in on the page to which that leads. */
async function openAs(t: TestContext, email: string, url: string): Promise<Page> {
  const page = await browser.newPage({ ignoreHTTPSErrors: true });
  t.after(() => page.close());

  await page.goto(url);
  await page.getByLabel("Email").fill(email);
  await page.getByLabel("Password").fill("password");
  await page.getByRole("button", { name: "Sign in" }).click();
  return page;
}

/** Returns a function that reads more of a stream, until `expected` has arrived. */
function readerOf(t: TestContext, response: Response): (expected: string) => Promise<void> {
  assert.equal(response.headers.get("content-type"), "text/event-stream");
  assert.ok(response.body);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  t.after(() => reader.cancel());

  let unread = "";
  return async (expected) => {
    while (!unread.includes(expected)) {
      const { done, value } = await reader.read();
      assert.ok(!done, `The stream ended without ${expected}`);
      unread += value;
    }
    unread = unread.slice(unread.indexOf(expected) + expected.length);
  };
}

/**
 * Calls `send` from several clients at once, from before `event` starts until after it has ended.
 * Returns the number of calls.
 */
async function underTraffic(send: () => Promise<unknown>, event: () => Promise<void>): Promise<number> {
  const calls = { done: 0, wanted: Infinity };
  let happening: Promise<void> | undefined;

  async function client(): Promise<void> {
    while (calls.done < calls.wanted) {
      await send();
      calls.done++;
      if (calls.done === 20) happening = event().finally(() => (calls.wanted = calls.done + 20));
    }
  }

  await Promise.all([client(), client(), client(), client()]);
  await happening;
  return calls.done;
}

test("a created task's Location has the prefix, and its ETag survives the proxy", async () => {
  const created = await post("/board/teams/acme/tasks", { title: "Behind nginx" });
  const { id } = await json<{ id: number }>(created, 201);
  const location = `/board/teams/acme/tasks/${id}`;
  assert.equal(created.headers.get("location"), location);

  const shown = await get(location, { ...bearer, "accept-encoding": "gzip" });
  assert.equal((await json(shown)).title, "Behind nginx");

  const headers = { ...bearer, "if-match": shown.headers.get("etag") ?? "" };
  assert.equal((await nginx.fetch(origin + location, { method: "DELETE", headers })).status, 204);
});

test("a job's status URL can be followed until the job is done", UNLESS_STUCK, async () => {
  const headers = { ...bearer, prefer: "respond-async" };
  const accepted = await post("/board/teams/acme/actions/move-tasks", { from: "done", to: "done" }, headers);
  const location = accepted.headers.get("location") ?? "";
  assert.match(location, /^\/board\/teams\/acme\/actions\/_jobs\//);

  let job = await json(accepted, 202);
  assert.equal(job.url, location);
  do {
    await setTimeout(50);
    job = await json(await get(location));
  } while (job.state === "queued" || job.state === "running");

  assert.deepEqual([job.state, job.result], ["done", { moved: 0 }]);
});

test("an approval's URL leads through sign-in to a page on which an owner approves", async (t) => {
  const member = await sessionOf("member@acme.test");
  const asked = await post("/board/teams/acme/actions/archive-project", { project: 1 }, member);
  const { approval } = await json<{ approval: { id: string; url: string } }>(asked, 202);
  assert.equal(approval.url, `${site}/actions/_approvals/${approval.id}`);

  const page = await openAs(t, "owner@acme.test", approval.url);
  await page.getByRole("button", { name: "Archive" }).click();
  await page.getByText("it has been done").waitFor();
  assert.equal(await page.getByRole("link").last().getAttribute("href"), "/board/");
});

test("the change feed arrives event by event", UNLESS_STUCK, async (t) => {
  const feed = await get("/board/teams/acme/actions/_changes", await sessionOf("member@acme.test"));
  const readUntil = readerOf(t, feed);
  await readUntil('"touches":[]');

  // Each write is made only after the last event has arrived, so the stream must still be open.
  for (const title of ["One", "Two"]) {
    await createTask(title);
    await readUntil('"tasks"');
  }
});

test("the copilot's text arrives while the model is still answering", UNLESS_STUCK, async (t) => {
  const model = new EventTarget();
  script.push({ words: "So far", gate: once(model, "continue") });

  const messages = [{ id: "1", role: "user", parts: [{ type: "text", text: "Hello" }] }];
  const turn = await post("/board/teams/acme/copilot", { messages }, await sessionOf("member@acme.test"));
  const readUntil = readerOf(t, turn);
  await readUntil("So far");

  model.dispatchEvent(new Event("continue"));
  await readUntil("[DONE]");
});

test("the largest upload that Enact accepts passes nginx, and comes back whole", async () => {
  const task = await createTask("Has a file");
  const content = randomBytes(10 * 2 ** 20);
  const body = new FormData();
  body.set("task", String(task));
  body.set("file", new File([content], "large.bin"));

  // The key sends the request through the second of nginx's two locations.
  const headers = { ...bearer, "idempotency-key": randomUUID() };
  const attached = await nginx.fetch(`${site}/teams/acme/actions/attach-file`, { method: "POST", headers, body });
  assert.deepEqual(await json(attached), { name: "large.bin", size: content.length });

  const details = await post("/board/teams/acme/actions/task-details", { task });
  const { attachments } = await json<{ attachments: { id: number }[] }>(details);
  const download = await get(`/board/teams/acme/attachments/${attachments[0]?.id}`);
  assert.ok(content.equals(Buffer.from(await download.arrayBuffer())));
});

test("an MCP client that knows only the URL discovers OAuth, gets consent, calls and refreshes", async (t) => {
  const redirectUrl = `${await serve((_, response) => response.end("Connected."))}/callback`;
  const kept: {
    client?: StoredOAuthClientInformation;
    tokens?: StoredOAuthTokens;
    verifier?: string;
    found?: OAuthDiscoveryState;
    link?: URL;
  } = {};
  const authProvider: OAuthClientProvider = {
    redirectUrl,
    clientMetadata: { client_name: "TypeScript client", redirect_uris: [redirectUrl] },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier ?? "",
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    discoveryState: () => kept.found,
    saveDiscoveryState: (found) => void (kept.found = found),
    redirectToAuthorization: (link) => void (kept.link = link),
  };
  const newTransport = () =>
    new StreamableHTTPClientTransport(new URL(`${site}/mcp/t/acme`), { authProvider, fetch: nginx.fetch });

  const unauthorized = newTransport();
  await assert.rejects(newClient().connect(unauthorized), UnauthorizedError);
  assert.equal(kept.link?.pathname, "/board/oauth/authorize");

  const page = await openAs(t, "member@acme.test", kept.link.href);
  await page.getByRole("button", { name: "Allow" }).click();
  await page.waitForURL(/[?&]code=/);
  const answer = new URL(page.url()).searchParams;
  assert.equal(answer.get("iss"), site);
  await unauthorized.finishAuth(answer);

  const client = newClient();
  await client.connect(newTransport());
  t.after(() => client.close());
  const create = () => client.callTool({ name: "create-task", arguments: { title: "Through OAuth" } });
  await create();

  assert.ok(kept.tokens);
  kept.tokens.access_token = "enact_access.expired";
  await create();
  assert.equal(await countTasks("Through OAuth"), 2);
});

// Other systems have only the one loopback address.
test("OAuth limits registrations by the client's own address", { skip: process.platform !== "linux" }, async () => {
  const metadata = { redirect_uris: ["https://client.test/callback"] };
  async function register(from: string, claimed: string): Promise<number> {
    const response = await post("/board/oauth/register", metadata, { "x-real-ip": claimed }, from);
    await response.text();
    return response.status;
  }

  // Each of the two nodes allows an address 20 in a minute.
  for (let count = 0; (await register("127.0.0.2", `192.0.2.${count}`)) !== 429; count++) {
    assert.ok(count < 100, "A client escaped the limit by claiming other addresses.");
  }
  assert.deepEqual([await register("127.0.0.3", "127.0.0.2"), await register("127.0.0.3", "127.0.0.2")], [201, 201]);
});

test("the React page works, and none of its requests, links or cookies leaves the prefix", async (t) => {
  const page = await openAs(t, "owner@acme.test", `${site}?team=acme`);
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  const strays: string[] = [];
  page.on("response", (response) => {
    if (response.status() === 404) strays.push(response.url());
  });
  async function collectStrayLinks(): Promise<void> {
    const links = page.locator('a[href^="/"]:not([href^="/board/"])');
    for (const link of await links.all()) strays.push(String(await link.getAttribute("href")));
  }

  await page.getByText("Live. Changes appear as they happen.").waitFor();
  assert.equal(page.url(), `${site}/?team=acme`);
  await createTask("Seen through the feed");
  await button("Seen through the feed").click();
  await page.getByLabel("Attach a file").setInputFiles(NOTES);
  await button("Save").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });

  await button("Seen through the feed").click();
  await page.getByRole("link", { name: NOTES.name }).waitFor();
  await collectStrayLinks();
  await page.keyboard.press("Escape");

  await button("Move all").click();
  await button("Move tasks").click();
  await page.getByText(/Moved \d+ tasks?\./).waitFor();

  script.push({ words: "Hello from behind nginx." });
  await page.getByRole("textbox", { name: "Message" }).fill("Hello");
  await page.keyboard.press("Enter");
  await page.getByRole("log").getByText("Hello from behind nginx.").waitFor();
  await collectStrayLinks();

  for (const name of ["Projects", "Inbox", "Settings"]) {
    await page.getByRole("link", { name }).click();
    await page.getByRole("heading", { name, level: 1 }).waitFor();
    await collectStrayLinks();
  }
  await page
    .getByText("You have no tokens.")
    .or(page.getByRole("button", { name: "Revoke" }))
    .first()
    .waitFor();
  await page.getByText(`${site}/teams/acme/tasks`).waitFor();

  const cookies = await page.context().cookies();
  assert.deepEqual(new Set(cookies.map(({ path }) => path)), new Set(["/board"]));
  assert.ok(cookies.find(({ name }) => name === "board_session")?.secure);

  await button("Sign out").click();
  await page.waitForURL(`${site}/login`);
  assert.deepEqual(strays, []);
});

test("the plain page works under the prefix too", async (t) => {
  const plain = await startBoard({ BOARD_PUBLIC_URL: "http://127.0.0.1/board", BOARD_PAGE: "none" });
  const page = await openAs(t, "member@acme.test", `${plain.url}/board`);

  await page.getByRole("button", { name: "Add task" }).click();
  await page.getByRole("alert").waitFor();
  await page.getByLabel("Title").fill("From a form");
  await page.getByRole("button", { name: "Add task" }).click();
  await page.getByRole("cell", { name: "From a form" }).waitFor();

  await page.goto(`${plain.url}/board/nowhere`);
  await page.getByRole("link", { name: "Go to your board" }).click();
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.waitForURL(`${plain.url}/board/login`);
});

test("a session's request from another site is refused, and so is another host's request to MCP", async () => {
  const fromElsewhere = { ...(await sessionOf("member@acme.test")), origin: "https://other.test" };
  await json(await post("/board/teams/acme/tasks", { title: "Forged" }, fromElsewhere), 403);

  const list = { jsonrpc: "2.0", id: 1, method: "tools/list" };
  await json(await post("/board/mcp/t/acme", list, { ...bearer, host: "other.test" }), 403);
});

test("nginx forwards neither the metrics nor anything else outside the prefix", async () => {
  for (const path of ["/metrics", "/board/metrics", "/_enact", "/login"]) {
    const response = await get(path);
    assert.equal(response.status, 404);
    assert.match(await response.text(), /<center>nginx/);
  }
});

test("SIGTERM to a node loses no read and no write that has an idempotency key", UNLESS_STUCK, async (t) => {
  t.after(() => first.restart());
  const title = "During SIGTERM";
  async function send(): Promise<void> {
    await createTask(title, { "idempotency-key": randomUUID() });
    await json(await get("/board/teams/acme/tasks?limit=1"));
  }

  const sent = await underTraffic(send, () => first.stop());

  assert.equal(await countTasks(title), sent);
});

// A node that stops drops a connection only if the request arrives at that very moment. This test
// puts a server in its place that does so every time.
test("nginx repeats a dropped POST only if it has an idempotency key", UNLESS_STUCK, async (t) => {
  await first.stop();
  let dropped = 0;
  const dropper = createServer((socket) =>
    socket.once("data", () => {
      dropped++;
      socket.destroy();
    }),
  );
  await once(dropper.listen(Number(new URL(first.url).port), "127.0.0.1"), "listening");
  t.after(async () => {
    await once(dropper.close(), "close");
    await first.restart();
  });

  async function statusWhenDropped(headers: () => HeaderValues): Promise<number> {
    for (const before = dropped; ; await setTimeout(50)) {
      const response = await post("/board/teams/acme/tasks", { title: "Dropped" }, headers());
      await response.text();
      if (dropped > before) return response.status;
    }
  }

  assert.equal(await statusWhenDropped(() => ({ ...bearer, "idempotency-key": randomUUID() })), 201);
  assert.equal(await statusWhenDropped(() => bearer), 502);
});

test("draining a node before SIGTERM loses no write, even without an idempotency key", UNLESS_STUCK, async () => {
  const node = new URL(first.url).host;
  async function drainAndStop(): Promise<void> {
    await nginx.drain(node);
    await first.stop();
  }

  const sent = await underTraffic(() => createTask("During a drain"), drainAndStop);

  assert.equal(await countTasks("During a drain"), sent);
});
