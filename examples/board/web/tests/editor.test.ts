// Tests the dialog in which a task is edited or viewed.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import type { Locator, Page } from "playwright-core";

import type { Details } from "../src/actions.ts";
import { addTask, editorOf, finishWith, loseReplies, squeeze } from "./board-page.ts";
import {
  HOSTILE,
  audit,
  auditOnce,
  button,
  doubleClick,
  onEachEngine,
  openSlowly,
  run,
  signedInTab,
} from "./browser.ts";

const FILE = { name: "<b>prüfung.txt", mimeType: "text/plain", buffer: Buffer.from("Checked") };

/** Returns the changes in the open history, newest first. */
function changesIn(page: Page): Locator {
  return page.getByRole("list", { name: "Changes" }).locator("> li");
}

await onEachEngine((board) => {
  const detailsOf = (id: number): Details => run(board, "task-details", `task=${id}`);

  test("a save that is rejected stores nothing, a corrected one stores everything, and a viewer downloads the file", async () => {
    const { id } = addTask(board, "Unfinished", "notes=Old", "points=3", "due_on=2031-03-01");
    const before = detailsOf(id);
    const tooLarge = join(board.directory, "large.bin");
    writeFileSync(tooLarge, Buffer.alloc(10 * 2 ** 20 + 1));

    const page = await openSlowly(board, "member@acme.test", `/?task=${id}`);
    const editor = editorOf(page);

    await editor.getByLabel("Title").fill("Mistyped");
    await editor.getByLabel("Attach a file").setInputFiles(tooLarge);
    await button(editor, "Save").click();
    await editor.getByText("larger than 10 MB").waitFor();

    await editor.getByLabel("Attach a file").setInputFiles(FILE);
    await editor.getByLabel("Points").fill("101");
    await button(editor, "Save").click();
    await editor.getByText("at most 100").waitFor();
    assert.deepEqual(detailsOf(id), before);

    await editor.getByLabel("Title").fill("Unfinished");
    await editor.getByLabel("Points").fill("");
    await editor.getByLabel("Due").fill("");
    await editor.getByLabel("Project").selectOption("Billing");
    await editor.getByLabel("Notes").fill("New\n<b>notes</b>");
    await finishWith(page, "Save");
    const { task: saved, notes, attachments } = detailsOf(id);
    assert.deepEqual(saved, { ...before.task, points: null, due_on: null, project_id: 3 });
    assert.deepEqual([notes, attachments.length], ["New\n<b>notes</b>", 1]);

    const viewer = await signedInTab(board, "viewer@acme.test");
    await viewer.goto(board.url);
    await viewer.getByRole("link", { name: "Unfinished" }).click();
    await viewer.getByText("<b>notes</b>").waitFor();
    await viewer.getByText("History").click();
    await changesIn(viewer).filter({ hasText: "Billing" }).waitFor();
    assert.equal(await changesIn(viewer).getByRole("button").count(), 0);
    await audit(viewer, "task-view");
    const [download] = await Promise.all([viewer.waitForEvent("download"), viewer.getByText(FILE.name).click()]);
    assert.equal(await text(await download.createReadStream()), "Checked");
  });

  test("a form is locked while it is saved, and a lost reply does not turn into a conflict", async () => {
    const { id } = addTask(board, "Before the typo");
    const page = await openSlowly(board, "owner@acme.test", `/?task=${id}`);
    const editor = editorOf(page);
    const gate = Promise.withResolvers<void>();
    await loseReplies(page, `**/tasks/${id}`, "PATCH");
    await page.route(`**/tasks/${id}`, (route) => gate.promise.then(() => route.fallback()));

    await editor.getByLabel("Title").fill("Mine tpyo");
    await button(editor, "Save").click();
    await editor.locator("[name=title][readonly]").waitFor();
    await page.keyboard.press("Escape");
    gate.resolve();
    await editor.getByText("This may have been saved anyway.").waitFor();

    await page.unrouteAll();
    await editor.getByLabel("Title").fill("Mine typo");
    await finishWith(page, "Save");
    assert.equal(detailsOf(id).task.title, "Mine typo");
  });

  test("edits to different fields merge, and the user settles edits to the same field", async () => {
    const { id } = addTask(board, "Shared");
    const change = (...fields: string[]): unknown => run(board, "update-task", `task=${id}`, ...fields);
    const page = await openSlowly(board, "owner@acme.test", `/?task=${id}`);
    const editor = editorOf(page);
    await editor.getByLabel("Title").fill("Mine");
    await editor.getByLabel("Points").fill("1");

    // The other change arrives at the last moment, when only the ETag can still catch it.
    const overtake = (...fields: string[]): Promise<unknown> =>
      page.route(`**/tasks/${id}`, (route) => (change(...fields), route.continue()), { times: 1 });
    await overtake("title=Theirs", "points=2");
    await button(editor, "Save").click();
    await editor.getByRole("alert").getByText("not saved yet").waitFor();
    await audit(page, "conflict");
    assert.equal(detailsOf(id).task.title, "Theirs");

    await button(editor.locator(".conflict", { hasText: "Points" }), "Use theirs").click();
    await button(editor.locator(".conflict", { hasText: "Title" }), "Keep mine").click();
    await overtake("status=done");
    await finishWith(page, "Save");
    const { title, points, status } = detailsOf(id).task;
    assert.deepEqual([title, points, status], ["Mine", 2, "done"]);
  });

  test("the history shows an edit, and Undo restores the task once and keeps unsaved edits", async () => {
    const { id } = addTask(board, "Original", "points=3");
    run(board, "update-task", `task=${id}`, `title=${HOSTILE}`, "points=5", "project=3");
    const page = await openSlowly(board, "member@acme.test", `/?task=${id}`);
    const editor = editorOf(page);
    const requests: string[] = [];
    page.on("request", (sent) => requests.push(sent.url()));

    await editor.getByLabel("Notes").fill("Not saved yet");
    await editor.getByText("History").press("Enter");
    const edit = changesIn(page).filter({ hasText: "edited the task" });
    await edit.waitFor();
    assert.match(await edit.locator("p").innerText(), /^\S.* edited the task\s.*\b20\d\d\b.*\d:\d\d\D*$/);
    assert.deepEqual(await edit.locator("ul bdi").allTextContents(), [
      "Original",
      HOSTILE,
      "None",
      "Billing",
      "3",
      "5",
    ]);
    assert.equal(await editor.locator("img, b, .chip").count(), 0);

    await doubleClick(edit.getByRole("button", { name: "Undo" }));
    await changesIn(page).first().getByText("undid a change").waitFor();
    await edit.getByRole("button", { name: "Undone" }).waitFor();
    await editor.locator("[name=title][value=Original]").waitFor();
    assert.equal(requests.filter((url) => url.endsWith("/undo-change")).length, 1);

    await finishWith(page, "Save");
    const { task, notes } = detailsOf(id);
    assert.deepEqual([task.title, task.points, task.project_id, notes], ["Original", 3, null, "Not saved yet"]);
  });

  test("an undo that would overwrite a later change says why it was refused", async () => {
    const { id } = addTask(board, "First");
    for (const title of ["Second", "Third"]) run(board, "update-task", `task=${id}`, `title=${title}`);
    const page = await openSlowly(board, "owner@acme.test", `/?task=${id}`);
    await squeeze(page, 100);

    await editorOf(page).getByText("History").click();
    const older = changesIn(page).nth(1);
    await older.getByRole("button", { name: "Undo" }).press("Enter");
    await older.getByRole("alert").getByText("changed since").waitFor();
    await older.locator("button:focus").waitFor();
    assert.equal(detailsOf(id).task.title, "Third");
    await auditOnce(board, page, "history-refused");
  });
});
