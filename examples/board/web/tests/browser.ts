// Helpers that drive the built page in a browser and make assertions about it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, afterEach } from "node:test";

import axe from "axe-core";
import { type BrowserContextOptions, type Locator, type Page, chromium } from "playwright-core";

import { type Board, setting, startBoard } from "../../../../interop/tests/board.ts";
import type { ListTasksOutput } from "../src/actions.ts";

/** A title of the maximum length, with HTML, a direction override and emoji. */
export const HOSTILE = `<img src=x onerror=alert(1)><b>\u202egnp.exe${"🧨".repeat(81)}`;
export const EMOJI = "🎉".repeat(120);

const browser = await chromium.launch({ executablePath: setting("CHROMIUM") });
const faults: string[] = [];
after(() => browser.close());
afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  assert.deepEqual(faults.splice(0), []);
});

export function serveThePage(env: Record<string, string> = {}): Promise<Board> {
  return startBoard({ BOARD_PAGE: join(import.meta.dirname, "../dist"), ...env });
}

/**
 * Opens the sign-in page. A script error, an alert or a violation of the content security policy
 * fails the test.
 */
export async function visit(board: Board, options: BrowserContextOptions = {}): Promise<Page> {
  const context = await browser.newContext({
    viewport: { width: 1440, height: 900 },
    reducedMotion: "reduce",
    ...options,
  });
  context.on("weberror", (fault) => faults.push(fault.error().message));
  context.on("dialog", (dialog) => faults.push(dialog.message()));
  context.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
  const page = await context.newPage();
  await page.goto(board.url);
  return page;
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
  await page.locator("section.copilot[aria-busy=false] :is(.welcome, .message)").first().waitFor({ state: "attached" });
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
 * Asserts, in the light and dark themes, that axe finds no serious problem and that no element
 * overflows. If SCREENSHOTS is set to a directory, saves screenshots there.
 */
export async function audit(page: Page, name: string): Promise<void> {
  await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate<axe.AxeResults>(`axe.run({ resultTypes: ["violations"] })`);
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`) });
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    assert.deepEqual(
      serious.map(({ id, nodes }) => `${id}: ${nodes[0]?.html} ${nodes[0]?.failureSummary}`),
      [],
    );
  }
  const overflowing = await page
    .locator("html, .log, .column ul, dialog, .settings")
    .evaluateAll((boxes) =>
      boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.outerHTML.slice(0, 80)),
    );
  assert.deepEqual(overflowing, []);
}
