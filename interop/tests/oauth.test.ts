// Tests OAuth with the official MCP clients, which are given only the board's URL.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";

import {
  Client,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";

import { setting, startBoard } from "./board.ts";
import { allow, browser, revokeAll, serve } from "./person.ts";

const board = await startBoard();
const url = new URL("/mcp/t/acme", board.url);
const redirectUrl = `${await serve((_, response) => response.end("Connected."))}/callback`;

const newClient = (mode: "auto" | "legacy") =>
  new Client({ name: "interop", version: "1.0.0" }, { versionNegotiation: { mode } });

/** Revokes an access token, to simulate its expiry after an hour. */
async function endTheAccessToken(token: string, client_id: string): Promise<void> {
  const body = new URLSearchParams({ token, client_id });
  assert.equal((await fetch(`${board.url}/oauth/revoke`, { method: "POST", body })).status, 200);
}

/**
 * Creates one installation of a client, with its stored data and the links that it has asked its
 * user to open.
 */
function install(metadata: { token_endpoint_auth_method?: string } = {}) {
  const kept: {
    client?: StoredOAuthClientInformation;
    tokens?: StoredOAuthTokens;
    verifier?: string;
    found?: OAuthDiscoveryState;
  } = {};
  const links: string[] = [];
  const authProvider: OAuthClientProvider = {
    redirectUrl,
    clientMetadata: { client_name: "TypeScript client", redirect_uris: [redirectUrl], ...metadata },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier ?? "",
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    discoveryState: () => kept.found,
    saveDiscoveryState: (found) => void (kept.found = found),
    invalidateCredentials: (what) => {
      if (what === "all" || what === "client") kept.client = undefined;
      if (what === "all" || what === "tokens") kept.tokens = undefined;
    },
    redirectToAuthorization: (link) => void links.push(link.href),
  };
  return { kept, links, authProvider };
}

type Installation = ReturnType<typeof install>;

/** Connects until the client asks for authorization, and then approves it as the user. */
async function signIn({ authProvider, links }: Installation, server = url, team?: string): Promise<void> {
  const transport = new StreamableHTTPClientTransport(server, { authProvider });
  await assert.rejects(newClient("auto").connect(transport), UnauthorizedError);

  const page = await allow(links.at(-1) ?? "", team);
  await transport.finishAuth(new URL(page.url()).searchParams);
  await page.close();
}

async function assertWorks({ authProvider }: Installation, server = url): Promise<void> {
  const client = newClient("auto");
  await client.connect(new StreamableHTTPClientTransport(server, { authProvider }));
  const listed = await client.callTool({ name: "list-tasks", arguments: {} });
  await client.close();
  assert.equal(listed.isError, false);
}

/** Makes the client's next request fail with 401, so that it refreshes. */
function spoilTheAccessToken({ kept }: Installation): void {
  assert.ok(kept.tokens);
  kept.tokens.access_token = "enact_access.expired";
}

for (const mode of ["auto", "legacy"] as const) {
  test(`the TypeScript client (${mode}) connects, calls, refreshes and is cut off`, async (t) => {
    const { kept, links, authProvider } = install();
    const [first, client] = [new StreamableHTTPClientTransport(url, { authProvider }), newClient(mode)];
    await assert.rejects(newClient(mode).connect(first), UnauthorizedError);
    const page = await allow(links[0] ?? "");
    await first.finishAuth(new URL(page.url()).searchParams);

    await client.connect(new StreamableHTTPClientTransport(url, { authProvider }));
    t.after(() => client.close());
    const create = () => client.callTool({ name: "create-task", arguments: { title: "Through OAuth" } });
    assert.deepEqual((await create()).content, [{ type: "text", text: "Done." }]);

    const before = kept.tokens;
    await endTheAccessToken(before?.access_token ?? "", kept.client?.client_id ?? "");
    assert.equal((await create()).isError, false);
    assert.deepEqual([links.length, kept.tokens?.refresh_token === before?.refresh_token], [1, false]);

    await revokeAll(page, board.url);
    await assert.rejects(create(), UnauthorizedError);
  });
}

for (const mode of ["auto", "legacy"] as const) {
  test(`the TypeScript client (${mode}) asks for a scope that the user unticked, and keeps its others`, async (t) => {
    const { kept, links, authProvider } = install();
    const first = new StreamableHTTPClientTransport(url, { authProvider });
    await assert.rejects(newClient(mode).connect(first), UnauthorizedError);
    const readOnly = await allow(links[0] ?? "", undefined, ["Add and change what you can change"]);
    await first.finishAuth(new URL(readOnly.url()).searchParams);
    assert.equal(kept.tokens?.scope, "actions:read");

    const [transport, client] = [new StreamableHTTPClientTransport(url, { authProvider }), newClient(mode)];
    await client.connect(transport);
    t.after(() => client.close());
    const listed = async () => (await client.listTools()).tools.map(({ name }) => name);
    const create = () => client.callTool({ name: "create-task", arguments: { title: "After a step-up" } });
    assert.ok(!(await listed()).includes("create-task"));

    // A member may not delete tasks with any scope, so the client is not sent to ask for one.
    await assert.rejects(client.callTool({ name: "delete-task", arguments: { task: 1 } }), /Unknown tool/);
    assert.equal(links.length, 1);

    await assert.rejects(create(), UnauthorizedError);
    const widened = await allow(links[1] ?? "");
    await transport.finishAuth(new URL(widened.url()).searchParams);

    assert.equal(kept.tokens?.scope, "actions:read tasks:write");
    assert.equal((await create()).isError, false);
    assert.ok((await listed()).includes("create-task"));
  });
}

for (const method of ["client_secret_basic", "client_secret_post"]) {
  test(`the TypeScript client connects and refreshes with ${method}`, async () => {
    const app = install({ token_endpoint_auth_method: method });
    await signIn(app);
    assert.match(app.kept.client?.client_secret ?? "", /^enact_client\./);

    spoilTheAccessToken(app);
    await assertWorks(app);
    assert.equal(app.links.length, 1);
  });

  test(`the Python client connects with ${method}, at a URL that ends in a slash`, async (t) => {
    const args = ["-u", "tests/oauth.py", `${url.href}/`, method];
    const python = spawn(setting("PYTHON"), args, { stdio: ["pipe", "pipe", "inherit"] });
    t.after(() => python.kill());
    const lines = createInterface(python.stdout)[Symbol.asyncIterator]();
    const next = async () => String((await lines.next()).value).split(" ");

    const [, link] = await next();
    await allow(link ?? "");
    python.stdin.write("\n");

    const [outcome, , , used] = await next();
    assert.deepEqual([outcome, used], ["Done.", method]);
  });
}

test("a client that names no resource works once the user has picked the team", async () => {
  const app = install();
  app.authProvider.validateResourceURL = async () => undefined;

  await signIn(app, url, "Acme");

  assert.equal(new URL(app.links[0] ?? "").searchParams.has("resource"), false);
  spoilTheAccessToken(app);
  await assertWorks(app);
});

test("a client that the server has forgotten registers again by itself", async () => {
  const app = install();
  await signIn(app);
  const forgotten = app.kept.client?.client_id ?? "";

  const database = new DatabaseSync(join(board.directory, "board.db"), { timeout: 5000 });
  database.prepare("delete from enact_clients where id = ?").run(forgotten);
  database.close();
  spoilTheAccessToken(app);

  await signIn(app);
  assert.notEqual(app.kept.client?.client_id, forgotten);
  await assertWorks(app);
});

test("two devices with one client id both stay signed in, one at a URL that ends in a slash", async () => {
  const [laptop, desktop] = [install(), install()];
  const withASlash = new URL(`${url.href}/`);
  await signIn(laptop);
  desktop.kept.client = laptop.kept.client;
  await signIn(desktop, withASlash);

  spoilTheAccessToken(laptop);
  await assertWorks(laptop);
  await assertWorks(desktop, withASlash);
  assert.equal(desktop.kept.client?.client_id, laptop.kept.client?.client_id);
});

test("a page of another origin can discover, register and get a token, but cannot read the consent page", async () => {
  const page = await browser.newPage();
  await page.goto(redirectUrl);
  const fetchInThePage = (target: string, init: { method?: string; headers?: Record<string, string>; body?: string }) =>
    page.evaluate(async (request) => (await fetch(request.target, request.init)).text(), { target, init });
  const json = async (...request: Parameters<typeof fetchInThePage>) =>
    JSON.parse(await fetchInThePage(...request)) as Record<string, string>;

  // The SDKs send this header, which makes the browser send a CORS preflight request.
  const discovering = { headers: { "MCP-Protocol-Version": "2025-11-25" } };
  const resource = await json(`${board.url}/.well-known/oauth-protected-resource/mcp/t/acme`, discovering);
  const server = await json(`${board.url}/.well-known/oauth-authorization-server`, discovering);
  const client = await json(server.registration_endpoint ?? "", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ redirect_uris: [redirectUrl], token_endpoint_auth_method: "client_secret_basic" }),
  });

  // The challenge and the verifier are the example from RFC 7636.
  const link = `${server.authorization_endpoint}?${new URLSearchParams({
    response_type: "code",
    client_id: client.client_id ?? "",
    resource: resource.resource ?? "",
    scope: "openid email profile",
    code_challenge: "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM",
    code_challenge_method: "S256",
  })}`;
  await assert.rejects(fetchInThePage(link, {}), /Failed to fetch/);
  const code = new URL((await allow(link)).url()).searchParams.get("code");

  const tokens = await json(server.token_endpoint ?? "", {
    method: "POST",
    headers: {
      Authorization: `Basic ${btoa(`${client.client_id}:${client.client_secret}`)}`,
      "Content-Type": "application/x-www-form-urlencoded",
    },
    body: `grant_type=authorization_code&code=${code}&code_verifier=dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk`,
  });
  assert.equal(tokens.scope, "actions:read actions:write");
});

test("the Python client connects, calls, refreshes and is cut off", async (t) => {
  const python = spawn(setting("PYTHON"), ["-u", "tests/oauth.py", url.href], { stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => python.kill());
  const lines = createInterface(python.stdout)[Symbol.asyncIterator]();
  const next = async () => String((await lines.next()).value).split(" ");
  const call = () => (python.stdin.write("\n"), next());

  const [, link] = await next();
  const page = await allow(link ?? "");
  const [outcome, token, clientId] = await call();
  assert.equal(outcome, "Done.");
  await endTheAccessToken(token ?? "", clientId ?? "");
  const [again, newToken] = await call();
  assert.deepEqual([again, newToken === token], ["Done.", false]);
  await revokeAll(page, board.url);
  assert.equal((await call())[0], "authorize");
});

test("signing in leads on only to a path of the board", async () => {
  for (const next of [redirectUrl, redirectUrl.replace("http:", ""), redirectUrl.replace("http://", "/\\")]) {
    const form = { email: "member@acme.test", password: "password" };
    const { request } = await browser.newContext();
    const answer = await request.post(`${board.url}/login`, { params: { next }, form, maxRedirects: 0 });
    assert.equal(answer.headers().location, "/");
  }
});
