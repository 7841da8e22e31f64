// Tests that neither a double click nor a lost reply does anything twice.

import assert from "node:assert/strict";
import { test } from "node:test";

import { addTask, editorOf, finishWith, loseReplies } from "./board-page.ts";
import { button, doubleClick, onEachEngine, openSlowly, stored, task } from "./browser.ts";

await onEachEngine((board) => {
  test("a double click adds one task, moves one card, and does not confirm a deletion", async () => {
    addTask(board, "Below it");
    const page = await openSlowly(board);
    const editor = editorOf(page);

    await button(page, "New task").click();
    await editor.getByLabel("Title").fill("Clicked twice");
    await doubleClick(button(editor, "Add task"));
    await task(page, "To do", "Clicked twice").waitFor();

    // The second click comes only when the next card's arrow has slid under the pointer.
    await button(task(page, "To do", "Clicked twice"), "Move to Doing").click();
    await task(page, "To do", "Clicked twice").waitFor({ state: "detached" });
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    await button(task(page, "Doing", "Clicked twice"), "Clicked twice").click();
    await doubleClick(button(editor, "Delete"));
    await button(editor, "Delete for good").waitFor();
    await finishWith(page, "Cancel");

    const statusesOf = (title: string): string[] => stored(board, title).map(({ status }) => status);
    assert.deepEqual([statusesOf("Clicked twice"), statusesOf("Below it")], [["doing"], ["todo"]]);
  });

  test("a task whose reply was lost is not added again, even after a reload", async () => {
    const page = await openSlowly(board);
    await loseReplies(page, "**/create-task");
    await button(page, "New task").click();
    await page.getByLabel("Title").fill("Lost reply");
    await button(page, "Add task").click();
    await editorOf(page).getByText("This may have been saved anyway.").waitFor();

    await page.unrouteAll();
    await page.reload();
    await finishWith(page, "Add task");
    assert.equal(stored(board, "Lost reply").length, 1);
  });

  test("a double click or a lost reply creates one token, and a double click revokes one", async () => {
    const page = await openSlowly(board, "member@acme.test", "/settings");
    const rows = page.getByRole("region", { name: "Tokens" }).getByRole("listitem");
    const listed = async (): Promise<string[]> => {
      const tokens: { name: string }[] = await (await page.request.get(`${board.url}/tokens`)).json();
      return tokens.map(({ name }) => name).toSorted();
    };

    await page.getByLabel("Token name").fill("Clicked");
    await doubleClick(button(page, "Create token"));
    await page.getByLabel("Your new token").waitFor();

    await loseReplies(page, "**/tokens");
    await page.getByLabel("Token name").fill("Lost");
    await button(page, "Create token").click();
    await page.getByText("The server could not be reached.").waitFor();
    await page.unrouteAll();
    await button(page, "Create token").click();
    await page.getByLabel("Your new token").waitFor();
    assert.deepEqual(await listed(), ["Clicked", "Lost"]);

    await page.reload();
    await button(rows.first(), "Revoke").click();
    await rows.nth(1).waitFor({ state: "detached" });
    const methods: string[] = [];
    page.on("request", (request) => methods.push(request.method()));
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    // A request that the click had caused would come before this one.
    await page.evaluate(`new Promise(requestAnimationFrame).then(() => fetch("/session")).then(() => {})`);
    assert.deepEqual([methods.includes("DELETE"), (await listed()).length], [false, 1]);
  });
});
