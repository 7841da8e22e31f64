// Helpers that drive the built page in a browser and make assertions about it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, afterEach, describe } from "node:test";

import axe from "axe-core";
import { type BrowserContextOptions, type Locator, type Page, chromium } from "playwright-core";

import { type Board, newPostgresDatabase, setting, startBoard } from "../../../../interop/tests/board.ts";
import type { ListTasksOutput } from "../src/actions.ts";

/** A title of the maximum length, with HTML, a direction override and emoji. */
export const HOSTILE = `<img src=x onerror=alert(1)><b>\u202egnp.exe${"🧨".repeat(81)}`;
export const EMOJI = "🎉".repeat(120);

/** The delay that {@link slowDown} adds to each request, in milliseconds. */
const LATENCY = 150;
/** How many times slower {@link slowDown} makes the page's processor. */
const CPU_SLOWDOWN = 3;

const browser = await chromium.launch({ executablePath: setting("CHROMIUM") });
const faults: string[] = [];
after(() => browser.close());
afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  assert.deepEqual(faults.splice(0), []);
});

export function serveThePage(env: Record<string, string> = {}): Promise<Board> {
  return startBoard({ BOARD_PAGE: process.env.BOARD_PAGE ?? join(import.meta.dirname, "../dist"), ...env });
}

/**
 * Declares the same tests twice, for a board on SQLite and for one on PostgreSQL. Set ENGINE to
 * `SQLite` or `PostgreSQL` to run only one of them.
 */
export async function onEachEngine(declare: (board: Board) => void, env: Record<string, string> = {}): Promise<void> {
  const engines = process.env.ENGINE ? [process.env.ENGINE] : ["SQLite", "PostgreSQL"];
  const boards = await Promise.all(
    engines.map((engine) => serveThePage(engine === "SQLite" ? env : { ...env, DATABASE_URL: newPostgresDatabase() })),
  );
  boards.forEach((board, place) => describe(`on ${engines[place]}`, () => declare(board)));
}

/** Adds latency to the page's requests and slows its processor, until the page is closed. */
export async function slowDown(page: Page): Promise<Page> {
  const devTools = await page.context().newCDPSession(page);
  await devTools.send("Network.enable");
  await devTools.send("Network.emulateNetworkConditions", {
    offline: false,
    latency: LATENCY,
    downloadThroughput: -1,
    uploadThroughput: -1,
  });
  await devTools.send("Emulation.setCPUThrottlingRate", { rate: CPU_SLOWDOWN });
  return page;
}

/**
 * Double-clicks as a person does: the pointer stays where it is, and the page has time to change
 * between the clicks. `position` is relative to the target, and is its centre by default.
 */
export async function doubleClick(target: Locator, position?: { x: number; y: number }): Promise<void> {
  const page = target.page();
  await target.click({ position });
  await page.waitForTimeout(300);
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

/**
 * Opens an empty tab in a new browser profile. A script error, an alert or a violation of the
 * content security policy fails the test.
 */
export async function newTab(options: BrowserContextOptions = {}): Promise<Page> {
  const context = await browser.newContext({
    viewport: { width: 1440, height: 900 },
    reducedMotion: "reduce",
    ...options,
  });
  context.on("weberror", (fault) => faults.push(fault.error().message));
  context.on("dialog", (dialog) => faults.push(dialog.message()));
  context.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
  return context.newPage();
}

/** Opens the sign-in page. */
export async function visit(board: Board, options?: BrowserContextOptions): Promise<Page> {
  const page = await newTab(options);
  await page.goto(board.url);
  return page;
}

/** Returns an empty tab whose user has signed in. This is quicker than using the sign-in page. */
export async function signedInTab(board: Board, email: string, options?: BrowserContextOptions): Promise<Page> {
  const page = await newTab(options);
  const response = await page.request.post(`${board.url}/login`, { data: { email, password: "password" } });
  assert.ok(response.ok());
  return page;
}

/**
 * Gives the page's browser another user's session. No tab is told, because a sign-in with JSON does not
 * set the cookie that tabs watch. The previous session stays valid, so a request that is already on its
 * way does not send its tab to the sign-in page.
 */
export async function switchUserSilently(page: Page, board: Board, email: string): Promise<void> {
  const elsewhere = (await signedInTab(board, email)).context();
  await page.context().addCookies(await elsewhere.cookies());
}

/** Opens the board for a signed-in user, and then slows the page down. */
export async function openSlowly(board: Board, email = "owner@acme.test", path = "/"): Promise<Page> {
  const page = await signedInTab(board, email);
  await page.goto(board.url + path);
  if (new URL(page.url()).pathname === "/") await loaded(page);
  return slowDown(page);
}

export async function signIn(board: Board, email = "owner@acme.test", options?: BrowserContextOptions): Promise<Page> {
  const page = await visit(board, options);
  await page.getByLabel("Email").fill(email);
  await page.getByLabel("Password").fill("password");
  await button(page, "Sign in").click();
  await loaded(page);
  return page;
}

export async function loaded(page: Page): Promise<void> {
  await page.locator(".task").first().waitFor();
  await page
    .locator(".enact-copilot[aria-busy=false], section.copilot[aria-busy=false]")
    .waitFor({ state: "attached" });
}

export function button(within: Page | Locator, name: string): Locator {
  return within.getByRole("button", { name, exact: true });
}

export function task(page: Page, column: string, title: string): Locator {
  return page.getByRole("region", { name: column }).getByRole("listitem").filter({ hasText: title });
}

/** Runs an action from the command line, as Acme's owner. */
export function run<Output>(board: Board, ...line: string[]): Output {
  return JSON.parse(board.run("run", ...line, "--as", "owner@acme.test", "--tenant", "acme"));
}

export function stored(board: Board, search: string): ListTasksOutput["tasks"] {
  return run<ListTasksOutput>(board, "list-tasks", `search=${search}`).tasks;
}

export function callOverMcp(board: Board, token: string, name: string, input: object): Promise<Response> {
  return fetch(`${board.url}/mcp/t/acme`, {
    method: "POST",
    headers: {
      authorization: `Bearer ${token}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      "mcp-protocol-version": "2025-11-25",
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } }),
  });
}

/**
 * Asserts, in the light and dark themes, that axe finds no problem and that no element
 * overflows. If SCREENSHOTS is set to a directory, saves screenshots there.
 */
export async function audit(page: Page, name: string): Promise<void> {
  await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate<axe.AxeResults>(`axe.run({ resultTypes: ["violations"] })`);
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`) });
    assert.deepEqual(
      violations.map(({ id, nodes }) => `${id}: ${nodes[0]?.html} ${nodes[0]?.failureSummary}`),
      [],
    );
  }
  const overflowing = await page
    .locator("html, [role=log], .enact-conversations ul, .enact-composer, .column ul, dialog, .settings")
    .evaluateAll((boxes) =>
      boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.outerHTML.slice(0, 80)),
    );
  assert.deepEqual(overflowing, []);
}

/** Audits the page on SQLite only, because an audit is slow and does not depend on the engine. */
export async function auditOnce(board: Board, page: Page, name: string): Promise<void> {
  if (!board.env.DATABASE_URL) await audit(page, name);
}
