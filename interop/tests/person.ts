// Helpers that act as a user in a browser, and start the loopback servers that tests need.

import assert from "node:assert/strict";
import { once } from "node:events";
import { type RequestListener, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { after } from "node:test";

import { type Page, chromium } from "playwright-core";

import { setting } from "./board.ts";

export const browser = await chromium.launch({ executablePath: setting("CHROMIUM") });
after(() => browser.close());

/** Serves on loopback until the tests end, and returns the origin. */
export async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/**
 * Opens a client's authorization link with JavaScript disabled, signs in, picks the team if one is
 * given, unticks the scopes that have these descriptions, and approves the client.
 */
export async function allow(link: string, team?: string, unticked: string[] = []): Promise<Page> {
  const page = await browser.newPage({ javaScriptEnabled: false });
  await page.goto(link);
  await page.getByLabel("Email").fill("member@acme.test");
  await page.getByLabel("Password").fill("password");
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("heading", { name: "Connect an app to Board?" }).waitFor();
  if (team) await page.getByRole("radio", { name: team }).check();
  for (const name of unticked) await page.getByRole("checkbox", { name }).uncheck();
  await photograph(page, team ? "consent-choice" : "consent");
  await page.getByRole("button", { name: "Allow" }).click();
  await page.waitForURL(/[?&]code=/);
  return page;
}

/** Revokes all of the signed-in user's connections, as the board's settings page does. */
export async function revokeAll(page: Page, board: string): Promise<void> {
  const cookie = (await page.context().cookies()).find(({ name }) => name === "XSRF-TOKEN");
  const connections = (await (await page.request.get(`${board}/connections`)).json()) as { id: string }[];
  assert.ok(connections.length > 0);
  for (const { id } of connections) {
    const headers = { "x-xsrf-token": cookie?.value ?? "" };
    assert.equal((await page.request.delete(`${board}/connections/${id}`, { headers })).status(), 204);
  }
}

/** If SCREENSHOTS is set to a directory, saves screenshots there in the light and dark themes. */
export async function photograph(page: Page, name: string): Promise<void> {
  if (!process.env.SCREENSHOTS) return;
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`), fullPage: true });
  }
}
