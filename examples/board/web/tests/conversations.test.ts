// Tests the copilot panel's list of conversations. The page does not depend on the database engine,
// so these tests run on SQLite only.

import assert from "node:assert/strict";
import { test } from "node:test";

import type { Locator, Page } from "playwright-core";

import { squeeze } from "./board-page.ts";
import { HOSTILE, audit, button, serveThePage } from "./browser.ts";
import { script, withTheMock } from "./model.ts";
import { messageBox, openQuickly, reload, said, say } from "./panel.ts";

const board = await serveThePage(withTheMock);

function listOf(page: Page): Locator {
  return page.getByRole("navigation", { name: "Conversations" });
}

function titles(page: Page): Promise<string[]> {
  return listOf(page).locator(".enact-choice bdi").allTextContents();
}

async function showList(page: Page): Promise<void> {
  await button(page, "Conversations").press("Enter");
  await listOf(page).getByRole("list").waitFor();
}

async function choose(page: Page, title: string): Promise<void> {
  await showList(page);
  await listOf(page).locator(".enact-choice", { hasText: title }).click();
}

/** Starts a conversation with one message, and waits for the end of the reply. */
async function start(page: Page, text: string): Promise<void> {
  await button(page, "New conversation").press("Enter");
  await say(page, text, { words: "Noted." });
  await page.locator("[role=log][aria-busy=false]", { hasText: "Noted." }).waitFor();
}

async function assertFocused(target: Locator): Promise<void> {
  await target.and(target.page().locator(":focus")).waitFor();
}

test("each conversation has its own turn and text, and the open one outlasts a reload", async () => {
  const page = await openQuickly(board);
  const gate = Promise.withResolvers<void>();
  await say(page, "Plan the launch", { words: "Let me think.", gate: gate.promise, calls: [["list-tasks", {}]] });
  await page.getByText("Let me think.").waitFor();
  await messageBox(page).fill("Half a thought");

  await start(page, "Count the bugs");
  await reload(page);
  assert.deepEqual([await said(page), await messageBox(page).inputValue()], [["Count the bugs", "Noted."], ""]);

  // A conversation in which nothing was sent is not stored.
  await button(page, "New conversation").click();
  await page.getByText("Declared once").waitFor();
  await choose(page, "Plan the launch");
  await button(page, "Stop").waitFor();
  script.push({ words: "Here is the plan." });
  gate.resolve();
  await page.getByText("Here is the plan.").waitFor();
  assert.deepEqual(await said(page), ["Plan the launch", "Let me think.", "Here is the plan."]);
  assert.equal(await messageBox(page).inputValue(), "Half a thought");

  await showList(page);
  assert.deepEqual((await titles(page)).toSorted(), ["Count the bugs", "Plan the launch"]);
  assert.match(await listOf(page).locator("[aria-current=true]").innerText(), /^Plan the launch/);
  await audit(page, "conversations");
});

test("conversations are searched, renamed and deleted from the keyboard, and titles stay text", async () => {
  const page = await openQuickly(board);
  for (const text of ["Plan the launch", "Count the bugs", "Launch party plans"]) await start(page, text);
  const search = page.getByRole("searchbox", { name: "Search conversations" });

  await showList(page);
  await page.keyboard.type("LAUNCH plan");
  assert.deepEqual(await titles(page), ["Launch party plans", "Plan the launch"]);
  await page.keyboard.press("Escape");

  await button(page, "Rename “Count the bugs”").press("Enter");
  await page.keyboard.insertText(HOSTILE);
  await page.keyboard.press("Enter");
  await assertFocused(listOf(page).getByRole("button", { name: /^Rename “<img/ }));
  assert.equal(await listOf(page).locator("img, b").count(), 0);

  await button(page, "Delete “Launch party plans”").press("Enter");
  await assertFocused(button(page, "Cancel"));
  await squeeze(page, 150);
  await button(page, "Copilot").click();
  await audit(page, "phone-conversations");
  await listOf(page).locator("[value=accept]:not([aria-disabled])").press("Enter");
  await assertFocused(search);

  await page.keyboard.press("Escape");
  await assertFocused(button(page, "Conversations"));
  await page.getByText("Declared once").waitFor();

  await showList(page);
  assert.deepEqual((await titles(page)).map((title) => title.slice(0, 8)).toSorted(), ["<img src", "Plan the"]);
});

test("the typed text outlasts a conversation that is deleted elsewhere or cannot be decrypted", async () => {
  const page = await openQuickly(board);
  await start(page, "First");
  await start(page, "Second");

  const other = await page.context().newPage();
  await other.goto(board.url);
  await showList(other);
  await button(other, "Delete “Second”").click();
  await button(listOf(other), "Delete").click();
  await listOf(other).getByRole("form").waitFor({ state: "detached" });
  await other.close();

  await say(page, "Still there?", { words: "In a new one." });
  await page.getByRole("alert").filter({ hasText: "That conversation no longer exists." }).waitFor();
  await button(page, "Send").click();
  await page.locator("[role=log][aria-busy=false]", { hasText: "In a new one." }).waitFor();
  assert.deepEqual(await said(page), ["Still there?", "In a new one."]);

  // The server cannot tell a damaged turn from one whose key is gone.
  board.sql("update enact_exchanges set body = '1.damaged'");
  await say(page, "Hello?");
  await button(page, "Delete this conversation").waitFor();
  await audit(page, "unreadable");
  await button(page, "Start a new conversation").click();
  await page.getByText("Declared once").waitFor();
  assert.equal(await messageBox(page).inputValue(), "Hello?");

  await choose(page, "First");
  await button(page, "Delete this conversation").click();
  await page.getByText("Declared once").waitFor();
});
