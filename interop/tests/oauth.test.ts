// The official clients, given nothing but the board's URL.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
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

/** As if the hour had passed. */
async function endTheAccessToken(token: string, client_id: string): Promise<void> {
  const body = new URLSearchParams({ token, client_id });
  assert.equal((await fetch(`${board.url}/oauth/revoke`, { method: "POST", body })).status, 200);
}

for (const mode of ["auto", "legacy"] as const) {
  test(`the TypeScript client (${mode}) connects, calls, refreshes and is cut off`, async (t) => {
    const kept: {
      client?: StoredOAuthClientInformation;
      tokens?: StoredOAuthTokens;
      verifier?: string;
      found?: OAuthDiscoveryState;
    } = {};
    const links: string[] = [];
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
      invalidateCredentials: () => void (kept.tokens = undefined),
      redirectToAuthorization: (link) => void links.push(link.href),
    };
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
