// Tests the board's columns: paging, search, due dates and the keyboard.

import assert from "node:assert/strict";
import { test } from "node:test";

import type { Locator } from "playwright-core";

import type { Counts } from "../src/actions.ts";
import { addTask, editorOf, finishWith } from "./board-page.ts";
import { button, onEachEngine, openSlowly, run, signedInTab, slowDown, task } from "./browser.ts";

function hasFocus(within: Locator): Promise<void> {
  return within.locator(":focus").waitFor();
}

await onEachEngine((board) => {
  test("a column counts and pages all its tasks, and an old task is found and moved", async () => {
    board.sql(`insert into tasks (id, team_id, title, status, created_at)
      values (9018, 1, 'Étiquettes', 'doing', '2001-01-01T00:00:00Z')`);
    const { done: count } = run<Counts>(board, "count-tasks");
    const page = await openSlowly(board);
    const done = page.getByRole("region", { name: "Done" });
    await done.getByRole("heading", { name: `Done ${count}` }).waitFor();

    await button(done, "Show more").click();
    await hasFocus(done.locator(".task").nth(50));
    assert.equal(await done.locator(".task").count(), 100);

    await button(task(page, "Doing", "Étiquettes"), "Move to Done").click();
    await hasFocus(done.locator(".task").first().filter({ hasText: "Étiquettes" }));
    await done.getByRole("heading", { name: `Done ${count + 1}` }).waitFor();

    for (const search of ["étiquettes ", "#9018"]) {
      await page.getByRole("searchbox").fill("No such title");
      await done.getByRole("heading", { name: "Done 0" }).waitFor();
      await done.getByText("Nothing matches.").waitFor();
      await page.getByRole("searchbox").fill(search);
      await done.getByRole("heading", { name: "Done 1" }).waitFor();
      await task(page, "Done", "Étiquettes").waitFor();
    }
  });

  test("the focus skips between columns, follows a move, and stays nearby after a deletion", async () => {
    addTask(board, "Next in line", "status=doing");
    addTask(board, "By keyboard");
    const page = await openSlowly(board);
    const press = (key: string): Promise<void> => page.keyboard.press(key);

    await button(page, "New task").focus();
    for (const key of ["Tab", "Enter", "ArrowDown"]) await press(key);
    await hasFocus(task(page, "Doing", "Next in line"));
    await press("ArrowLeft");
    await hasFocus(task(page, "To do", "By keyboard"));

    for (const key of ["Tab", "Enter"]) await press(key);
    await hasFocus(task(page, "Doing", "By keyboard"));

    await press("Enter");
    await button(editorOf(page), "Delete").press("Enter");
    await hasFocus(editorOf(page));
    await finishWith(page, "Delete for good");
    await hasFocus(task(page, "Doing", "Next in line"));
  });

  test("a task is overdue by the team's day, and the board outlasts a copilot that fails to load", async () => {
    addTask(board, "Due yesterday", "due_on=2031-02-28");
    addTask(board, "Due today", "due_on=2031-03-01");
    addTask(board, "Done late", "due_on=2031-02-28", "status=done");

    // It is already March 2 in UTC and in Tokyo, but not in Acme's zone, which is New York.
    const page = await signedInTab(board, "owner@acme.test", { timezoneId: "Asia/Tokyo", locale: "en-US" });
    await page.clock.setFixedTime("2031-03-02T03:00:00Z");
    await page.route("**/assets/panel-*.js", (route) => route.abort());
    await page.goto(board.url);
    await slowDown(page);
    await page.getByText("The copilot could not be loaded.").waitFor();

    const dueOf = async (column: string, title: string): Promise<string> =>
      (await task(page, column, title).locator("time").innerText()).trim();
    assert.equal(await dueOf("To do", "Due yesterday"), "Feb 28, 2031 · Overdue");
    assert.equal(await dueOf("To do", "Due today"), "Mar 1, 2031");
    assert.equal(await dueOf("Done", "Done late"), "Feb 28, 2031");
  });
});
