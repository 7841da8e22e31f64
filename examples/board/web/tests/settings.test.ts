import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";

import type { Board } from "../../../../interop/tests/board.ts";
import { audit, button, callOverMcp, onEachEngine, openSlowly, signedInTab, slowDown } from "./browser.ts";

const NAME = "<b>Laptop</b> \u202egnp.exe";

async function statusWith(board: Board, token: string): Promise<number> {
  return (await callOverMcp(board, token, "list-tasks", {})).status;
}

await onEachEngine((board) => {
  test("a token says what it opens, and its secret goes when it is revoked", async () => {
    const page = await signedInTab(board, "owner@acme.test");
    await page.goto(`${board.url}/settings`);
    await page.getByLabel("Your name").fill("<i>Renamed</i>");
    await button(page, "Save").click();
    await page.getByRole("banner").getByText("<i>Renamed</i>").waitFor();

    await page.getByLabel("Token name").fill(NAME);
    await page.getByLabel("Can write").check();
    await button(page, "Create token").click();
    const token = await page.getByLabel("Your new token").inputValue();
    assert.match(await (await callOverMcp(board, token, "create-task", { title: "With a token" })).text(), /Done\./);
    await page.getByRole("listitem").filter({ hasText: NAME }).getByText("all your teams (Acme, Globex)").waitFor();
    await audit(page, "settings");

    const [, header = "", url = ""] = /"Authorization: (.+)" (.+)/.exec(await page.locator("pre").innerText()) ?? [];
    assert.equal((await fetch(url, { headers: { authorization: header.replace("TOKEN", token) } })).status, 200);
    assert.ok(!(await (await page.request.get(`${board.url}/tokens`)).text()).includes(token));

    await page.context().setOffline(true);
    await button(page, "Revoke").click();
    await page.getByRole("alert").getByText("The server could not be reached.").waitFor();
    assert.equal(await statusWith(board, token), 200);

    await page.context().setOffline(false);
    await page.getByRole("alert").waitFor({ state: "detached" });

    // This comes last, because a page that has been slowed down can no longer be taken offline.
    await slowDown(page);
    await button(page, "Revoke").click();
    await page.getByText("You have no tokens.").waitFor();
    assert.equal(await page.getByLabel("Your new token").count(), 0);
    assert.equal(await statusWith(board, token), 401);
  });

  test("an app that connects to the MCP URL is listed, and is revoked", async () => {
    const page = await openSlowly(board, "owner@acme.test", "/settings");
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
    assert.equal(await statusWith(board, access_token), 200);

    await page.reload();
    const row = page.getByRole("listitem").filter({ hasText: "An editor" });
    assert.match(await row.innerText(), /Opens Acme · .* Last used/);
    await button(row, "Revoke").click();
    await page.getByText("No app is connected.").waitFor();
    assert.equal(await statusWith(board, access_token), 401);
  });
});
