// Drives the copilot panel, for a board that uses the mock model.

import assert from "node:assert/strict";

import type { BrowserContextOptions, Locator, Page } from "playwright-core";

import type { Board } from "../../../../interop/tests/board.ts";
import { button, loaded, openSlowly, run, signedInTab } from "./browser.ts";
import { type Reply, script } from "./model.ts";

/** Opens the board on a slow page, with an empty conversation and an empty script. */
export async function openAfresh(board: Board): Promise<Page> {
  script.length = 0;
  forgetConversations(board);
  return openSlowly(board);
}

/** Opens the board like {@link openAfresh}, but at full speed. */
export async function openQuickly(board: Board, options?: BrowserContextOptions): Promise<Page> {
  script.length = 0;
  forgetConversations(board);

  const page = await signedInTab(board, "owner@acme.test", options);
  await page.goto(board.url);
  await loaded(page);
  return page;
}

function forgetConversations(board: Board): void {
  const tables = ["enact_attachments", "enact_views", "enact_exchanges", "enact_conversations"];
  board.sql(tables.map((table) => `delete from ${table}`).join("; "));
}

export function messageBox(page: Page): Locator {
  return page.getByRole("textbox", { name: "Message" });
}

/** Queues the model's replies, and sends a message. */
export async function say(page: Page, text: string, ...replies: Reply[]): Promise<void> {
  script.push(...replies);
  await messageBox(page).fill(text);
  await button(page.locator(".enact-composer"), "Send").click();
}

export async function reload(page: Page): Promise<void> {
  await page.reload();
  await loaded(page);
}

export function createTask(board: Board, title: string): number {
  return run<{ id: number }>(board, "create-task", `title=${title}`).id;
}

export function card(page: Page, text: string): Locator {
  return page.locator(".enact-card", { hasText: text });
}

/** Returns the text of each message, from both sides. */
export function said(page: Page): Promise<string[]> {
  return page.locator(".enact-words").allInnerTexts();
}

/** Returns the name of each file that waits in the box. */
export function unsentFiles(page: Page): Promise<string[]> {
  return page.locator(".enact-composer .enact-file bdi").allTextContents();
}

/** Attaches files with the file picker. */
export async function pick(page: Page, ...files: { name: string; mimeType: string; buffer: Buffer }[]): Promise<void> {
  const [picker] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Attach files").press("Enter")]);
  await picker.setFiles(files);
}

/** Asserts that the panel shows no error and is not waiting for the server. */
export async function assertRecovered(page: Page): Promise<void> {
  await page.locator(".enact-notice").waitFor({ state: "detached" });
  assert.doesNotMatch(await page.locator(".enact-copilot").innerText(), /network error|Failed to fetch|Try again/);
}
