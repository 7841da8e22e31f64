import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";

import type { Page } from "playwright-core";

import { audit, button, callOverMcp, serveThePage, signIn } from "./browser.ts";

const board = await serveThePage();
const NAME = "<b>Laptop</b> \u202egnp.exe";

async function openSettings(): Promise<Page> {
  const page = await signIn(board);
  await page.getByRole("link", { name: "Settings" }).click();
  return page;
}

async function statusWith(token: string): Promise<number> {
  return (await callOverMcp(board, token, "list-tasks", {})).status;
}

test("a token is minted, works, is shown only once, and is revoked", async () => {
  const page = await openSettings();
  await page.getByLabel("Token name").fill(NAME);
  await page.getByLabel("Can write").check();
  await button(page, "Create token").click();
  const token = await page.getByLabel("Your new token").inputValue();
  assert.match(await (await callOverMcp(board, token, "create-task", { title: "With a token" })).text(), /Done\./);
  await page.getByText(NAME).waitFor();
  await audit(page, "settings");
  await page.setViewportSize({ width: 375, height: 740 });
  await audit(page, "phone-settings");

  await page.reload();
  await button(page, "Revoke").waitFor();
  assert.ok(!(await page.content()).includes(token));
  await button(page, "Revoke").click();
  await page.getByText("You have no tokens.").waitFor();
  assert.equal(await statusWith(token), 401);
});

test("an app that connects to the MCP URL is listed, and is revoked", async () => {
  const page = await openSettings();
  const resource = await page.getByLabel("MCP URL").inputValue();
  assert.equal(resource, `${board.url}/mcp/t/acme`);

  const server = await (await fetch(`${board.url}/.well-known/oauth-authorization-server`)).json();
  const [redirect_uri, code_verifier] = [`${board.url}/settings`, "v".repeat(43)];
  const data = { client_name: "An editor", redirect_uris: [redirect_uri], token_endpoint_auth_method: "none" };
  const { client_id } = await (await page.request.post(server.registration_endpoint, { data })).json();
  const shared = { client_id, redirect_uri, resource };
  const code_challenge = createHash("sha256").update(code_verifier).digest("base64url");
  const query = new URLSearchParams({
    ...shared,
    response_type: "code",
    code_challenge,
    code_challenge_method: "S256",
  });
  await page.goto(`${server.authorization_endpoint}?${query}`);
  await button(page, "Allow").click();
  await page.waitForURL(/[?&]code=/);
  const code = new URL(page.url()).searchParams.get("code") ?? "";
  const body = new URLSearchParams({ ...shared, grant_type: "authorization_code", code, code_verifier });
  const { access_token } = await (await fetch(server.token_endpoint, { method: "POST", body })).json();
  assert.equal(await statusWith(access_token), 200);

  await page.reload();
  await button(page.getByRole("listitem").filter({ hasText: "An editor" }), "Revoke").click();
  await page.getByText("No app is connected.").waitFor();
  assert.equal(await statusWith(access_token), 401);
});

test("a new name shows at once", async () => {
  const page = await openSettings();
  await page.getByLabel("Your name").fill(NAME);
  await button(page, "Save").click();
  await page.getByRole("banner").getByText(NAME).waitFor();
});
