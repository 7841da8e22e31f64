// Tests the dialog in which a task is edited or viewed.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import type { Details } from "../src/actions.ts";
import { addTask, editorOf, finishWith, loseReplies } from "./board-page.ts";
import { audit, button, onEachEngine, openSlowly, run, signedInTab } from "./browser.ts";

const FILE = { name: "<b>prüfung.txt", mimeType: "text/plain", buffer: Buffer.from("Checked") };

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
});
