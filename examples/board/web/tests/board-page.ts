// Helpers for the tests of the board's columns, its editor and its settings.

import type { Locator, Page } from "playwright-core";

import type { Board } from "../../../../interop/tests/board.ts";
import type { Task } from "../src/actions.ts";
import { button, run } from "./browser.ts";

export function addTask(board: Board, title: string, ...fields: string[]): Task {
  return run<Task>(board, "create-task", `title=${title}`, ...fields);
}

export function editorOf(page: Page): Locator {
  return page.getByRole("dialog");
}

/** Presses one of the editor's buttons, and waits until the editor has closed. */
export async function finishWith(page: Page, name: string): Promise<void> {
  await button(editorOf(page), name).click();
  await editorOf(page).waitFor({ state: "detached" });
}

/** Fills in the sign-in page, which must be the current page. */
export async function enterCredentials(page: Page, email: string): Promise<void> {
  await page.getByLabel("Email").fill(email);
  await page.getByLabel("Password").fill("password");
  await button(page, "Sign in").click();
}

/** Lets the page's requests to `url` reach the server, but drops the replies. */
export async function loseReplies(page: Page, url: string, method = "POST"): Promise<void> {
  await page.route(url, async (route) => {
    if (route.request().method() !== method) return route.continue();
    await route.fetch();
    await route.abort();
  });
}

/** Shows the page 320 pixels wide, with its text at `percent` of the usual size. */
export async function squeeze(page: Page, percent: number): Promise<void> {
  await page.setViewportSize({ width: 320, height: 640 });
  await page.evaluate(`document.documentElement.style.fontSize = "${percent}%"`);
}
