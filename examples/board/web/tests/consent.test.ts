// Tests Enact's OAuth consent page, with a small client that returns to a loopback address.

import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type TestContext, test } from "node:test";
import { setTimeout } from "node:timers/promises";

import type { Page } from "playwright-core";

import type { Board } from "../../../../interop/tests/board.ts";
import { button, callOverMcp, onEachEngine, signedInTab, slowDown } from "./browser.ts";
import { auditBothSizes, doubleClickWhileLoading, holdFirstMoment, watchPosts } from "./own-pages.ts";

const VERIFIER = "v".repeat(43);
const SCOPES = "tasks:read tasks:write tasks:delete reports:read action:create-task";

interface Client {
  name: string;
  /** The access tokens that the client has got. */
  tokens: string[];
  /** Returns the URL of an authorization request. A parameter whose value is empty is left out. */
  link(changes?: Record<string, string>): string;
}

/** Starts a client that exchanges every code that it is sent, and takes `delay` milliseconds to say so. */
async function startClient(t: TestContext, board: Board, delay = 0): Promise<Client> {
  const name = `Editor ${randomUUID()}`;
  const tokens: string[] = [];

  const server = createServer(async (request, response) => {
    const query = new URL(request.url ?? "", "http://127.0.0.1").searchParams;
    const code = query.get("code");
    const outcome = code ? await exchange(code) : query.get("error");
    await setTimeout(delay);
    response.setHeader("content-type", "text/html").end(`<h1>Client: ${outcome}</h1>`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => void server.close());

  const redirect_uris = [`http://127.0.0.1:${(server.address() as AddressInfo).port}/callback`];
  const registered = await fetch(`${board.url}/oauth/register`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ client_name: name, redirect_uris }),
  });
  const { client_id } = await registered.json();

  async function exchange(code: string): Promise<string> {
    const body = new URLSearchParams({ grant_type: "authorization_code", client_id, code, code_verifier: VERIFIER });
    const { access_token, error } = await (await fetch(`${board.url}/oauth/token`, { method: "POST", body })).json();
    if (access_token) tokens.push(access_token);
    return error ?? "connected";
  }

  function link(changes: Record<string, string> = {}): string {
    const parameters = Object.entries<string>({
      client_id,
      response_type: "code",
      code_challenge: createHash("sha256").update(VERIFIER).digest("base64url"),
      code_challenge_method: "S256",
      resource: `${board.url}/mcp/t/acme`,
      ...changes,
    });
    return `${board.url}/oauth/authorize?${new URLSearchParams(parameters.filter(([, value]) => value))}`;
  }

  return { name, tokens, link };
}

/** Returns the signed-in user's connections with this client. */
async function connections(page: Page, board: Board, client: Client): Promise<{ last_used_at: string | null }[]> {
  const all = await (await page.request.get(`${board.url}/connections`)).json();
  return all.filter(({ name }: { name: string }) => name === client.name);
}

async function signInElsewhere(page: Page, board: Board, email: string): Promise<void> {
  await page.request.post(`${board.url}/login`, { data: { email, password: "password" } });
}

function heading(page: Page, name: string): Promise<void> {
  return page.getByRole("heading", { name }).waitFor();
}

await onEachEngine((board) => {
  test("a double click on Allow connects once, and the connection shows its first request as its last use", async (t) => {
    // The second click comes when the client is already using its code.
    const client = await startClient(t, board, 600);
    const page = await slowDown(await signedInTab(board, "owner@acme.test"));
    const posts = watchPosts(page);
    await page.goto(client.link());

    await doubleClickWhileLoading(button(page, "Allow"), 400);

    await heading(page, "Client: connected");
    assert.equal(posts.length, 1);
    const lastUses = async () => (await connections(page, board, client)).map((it) => it.last_used_at);
    assert.deepEqual(await lastUses(), [null]);

    assert.equal((await callOverMcp(board, client.tokens[0]!, "list-tasks", {})).status, 200);
    await t.waitFor(async () => assert.ok((await lastUses())[0]), { timeout: 10_000 });
  });

  test("without JavaScript, Allow ignores an early click, and works again if its response is lost", async (t) => {
    const client = await startClient(t, board);
    const page = await slowDown(await signedInTab(board, "owner@acme.test", { javaScriptEnabled: false }));
    const posts = watchPosts(page);
    const release = await holdFirstMoment(page);
    await page.goto(client.link());

    await button(page, "Allow").click({ force: true });
    await release();
    await button(page, "Allow").hover();
    assert.deepEqual(posts, []);

    // The server gets the first answer, and the second click makes the browser discard the response.
    const { promise: isApproved, resolve } = Promise.withResolvers();
    await page.route("**/oauth/authorize?*", (route) => route.fetch({ maxRedirects: 0 }).then(resolve), { times: 1 });
    await page.mouse.down();
    await page.mouse.up();
    await isApproved;
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    await heading(page, "Client: connected");
    assert.equal(posts.length, 2);
    assert.equal((await connections(page, board, client)).length, 1);
    assert.equal((await callOverMcp(board, client.tokens[0]!, "list-tasks", {})).status, 200);
  });

  test("Allow ignores the second click of a slow double click, and a click just after the tab appears", async (t) => {
    const client = await startClient(t, board);
    const page = await slowDown(await signedInTab(board, "owner@acme.test"));
    await page.goto(client.link());

    await button(page, "Allow").hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    // A headless tab is never hidden, so the event is made up.
    await button(page, "Allow").evaluate((allow: HTMLElement) => {
      document.dispatchEvent(new Event("visibilitychange"));
      allow.click();
    });
    await setTimeout(700);

    await button(page, "Deny").press("Enter");
    await heading(page, "Client: access_denied");
    assert.deepEqual(await connections(page, board, client), []);
  });

  test("a user switches to another account, and a page that was made for an earlier one is refused", async (t) => {
    const client = await startClient(t, board);
    const page = await slowDown(await signedInTab(board, "owner@globex.test"));
    await page.goto(client.link());
    await page.getByText("This account has no access").waitFor();

    await page.getByRole("link", { name: "Use another account" }).press("Enter");
    await page.getByLabel("Email").fill("member@acme.test");
    await page.getByLabel("Password").fill("password");
    await page.keyboard.press("Enter");
    await page.getByText("Signed in as Acme member (member@acme.test)").waitFor();

    await signInElsewhere(page, board, "viewer@acme.test");
    await button(page, "Allow").press("Enter");
    await page.getByText("This page was opened for another account").waitFor();
    await page.getByText("Signed in as Acme viewer (viewer@acme.test)").waitFor();
    assert.deepEqual(await connections(page, board, client), []);

    await page.getByRole("link", { name: "Start again" }).press("Enter");
    await button(page, "Allow").press("Enter");
    await heading(page, "Client: connected");
    assert.equal((await connections(page, board, client)).length, 1);
  });

  test("without JavaScript, a user unticks scopes, and the client gets only the others", async (t) => {
    const client = await startClient(t, board);
    const page = await signedInTab(board, "owner@acme.test", { javaScriptEnabled: false });
    const checkbox = (name: string) => page.getByRole("checkbox", { name });
    await page.goto(client.link({ scope: SCOPES }));
    assert.equal(await page.getByRole("checkbox", { checked: true }).count(), 5);

    for (const box of await page.getByRole("checkbox").all()) await box.uncheck();
    await button(page, "Allow").press("Enter");
    await page.getByText("tick at least one box").waitFor();
    assert.deepEqual(await connections(page, board, client), []);

    await page.getByRole("link", { name: "Start again" }).press("Enter");
    await checkbox("Add and change tasks").uncheck();
    await checkbox("Delete tasks").uncheck();
    await button(page, "Allow").press("Enter");
    await heading(page, "Client: connected");

    const call = (name: string, input: object) => callOverMcp(board, client.tokens[0]!, name, input);
    assert.equal((await call("list-tasks", {})).status, 200);
    assert.equal((await call("create-task", { title: "Allowed by name" })).status, 200);
    const refused = await call("delete-task", { task: 1 });
    assert.match(refused.headers.get("www-authenticate") ?? "", /insufficient_scope.*tasks:delete/);
  });

  // The markup is the same on both engines.
  if (board.env.DATABASE_URL) return;

  test("each state of the page is accessible", async (t) => {
    const client = await startClient(t, board);
    const page = await signedInTab(board, "owner@acme.test");
    const audited = async (name: string, text: string): Promise<void> => {
      await page.getByText(text).waitFor();
      await auditBothSizes(page, `consent-${name}`);
    };

    await page.goto(client.link({ resource: "" }));
    await audited("choice", "Which address");

    await page.goto(client.link({ scope: SCOPES }));
    await audited("scopes", "Untick anything");
    for (const box of await page.getByRole("checkbox").all()) await box.uncheck();
    await button(page, "Allow").press("Enter");
    await audited("nothing-ticked", "tick at least one box");

    await page.goto(client.link({ client_id: "unknown" }));
    await audited("unknown-client", "not known here");

    await page.goto(client.link({ resource: `${board.url}/mcp/t/nobody` }));
    await audited("no-access", "has no access");

    await page.goto(client.link());
    await signInElsewhere(page, board, "member@acme.test");
    await button(page, "Allow").press("Enter");
    await audited("other-account", "opened for another account");

    await page.goto(client.link());
    await audited("question", "Acting as you");
    const form = await page.locator("form").evaluate((it: HTMLFormElement) => Object.fromEntries(new FormData(it)));
    await page.request.post(client.link(), { form: { ...form, decision: "allow" } });
    await button(page, "Allow").press("Enter");
    await audited("connected", "You have already allowed this app");

    const inArabic = await signedInTab(board, "owner@acme.test", { locale: "ar" });
    await inArabic.goto(client.link({ scope: SCOPES }));
    await button(inArabic, "سماح").waitFor();
    await auditBothSizes(inArabic, "consent-arabic");
  });
});
