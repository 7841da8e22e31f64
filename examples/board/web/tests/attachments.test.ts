// Tests the files that a user attaches in the copilot panel, and the token budget's message. The page
// does not depend on the database engine, so these tests run on SQLite only.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import type { JSHandle, Page } from "playwright-core";

import { audit, button, serveThePage } from "./browser.ts";
import { script, withTheMock } from "./model.ts";
import { card, createTask, messageBox, openQuickly, pick, reload, say, unsentFiles } from "./panel.ts";

const [board, boardWithBudget] = await Promise.all([
  serveThePage(withTheMock),
  serveThePage({ ...withTheMock, BOARD_DAILY_TOKENS: "1" }),
]);

const NOTES = {
  name: "<b>notes.csv",
  mimeType: "application/vnd.ms-excel",
  buffer: Buffer.from("task,due\nShip,May\n"),
};

/** Returns what the browser gives a page when the user pastes or drops a text file. */
function transferOf(page: Page, name: string): Promise<JSHandle<DataTransfer>> {
  return page.evaluateHandle((fileName) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File(["Some text."], fileName));
    return transfer;
  }, name);
}

test("picked, pasted and dropped files reach the model and a task, and can be downloaded later", async () => {
  const id = createTask(board, "Needs notes");
  const page = await openQuickly(board);
  const picture = await page.screenshot({ clip: { x: 0, y: 0, width: 64, height: 64 } });
  await pick(page, NOTES, { name: "logo.png", mimeType: "image/png", buffer: picture });

  await messageBox(page).evaluate(
    (box, clipboardData) => box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true })),
    await transferOf(page, "pasted.md"),
  );
  const dataTransfer = await transferOf(page, "dropped.txt");
  await page.getByRole("log").dispatchEvent("dragenter", { dataTransfer });
  await page.getByText("Drop files to attach them").waitFor();
  await page.getByRole("log").dispatchEvent("drop", { dataTransfer });
  await button(page, "Remove “pasted.md”").click();
  assert.deepEqual(await unsentFiles(page), [NOTES.name, "logo.png", "dropped.txt"]);
  await audit(page, "unsent-files");

  let prompt = "";
  script.push({
    calls(request) {
      prompt = request;
      return [["attach-file", { task: id, file: /file_[0-9a-f]{16}/.exec(request)?.[0] }]];
    },
  });
  await button(page, "Send").click();
  await card(page, "notes.csv").waitFor();
  assert.ok(prompt.includes("Ship,May") && prompt.includes(picture.toString("base64")));
  assert.deepEqual(await unsentFiles(page), []);

  script.push({ words: "It is on the task." });
  await card(page, "notes.csv").locator("[value=accept]").click();
  await page.locator(".enact-row[data-status=done]", { hasText: "Attached a file" }).waitFor();
  await page.getByText("It is on the task.").waitFor();

  await reload(page);
  const sent = page.getByRole("log").getByRole("list", { name: "3 attached files" });
  await page.waitForFunction(() => document.querySelector<HTMLImageElement>("[role=log] img")?.naturalWidth === 64);
  const [download] = await Promise.all([page.waitForEvent("download"), sent.getByText("notes.csv").click()]);
  assert.deepEqual([readFileSync(await download.path()), await sent.locator("b").count()], [NOTES.buffer, 0]);
  await audit(page, "sent-files");
});

test("on a phone, a refused file is explained, and the text and the other files stay in the box", async () => {
  const page = await openQuickly(board, { viewport: { width: 375, height: 740 }, hasTouch: true, isMobile: true });
  await button(page, "Copilot").tap();

  const huge = { name: "huge.txt", mimeType: "text/plain", buffer: Buffer.alloc(5 * 1024 * 1024 + 1, "a") };
  const program = { name: "program.bin", mimeType: "", buffer: Buffer.from([0, 255, 254, 0, 1]) };
  await pick(page, huge, program, NOTES);
  await page
    .getByRole("alert")
    .filter({ hasText: /huge\.txt.*5 MB/ })
    .waitFor();

  // Only the server can tell that a file of no known type is not text.
  await say(page, "Read these.", { words: "I have read it." });
  await page
    .getByRole("alert")
    .filter({ hasText: /program\.bin.*still in the box/ })
    .waitFor();
  assert.equal(await messageBox(page).inputValue(), "Read these.");
  assert.deepEqual(await unsentFiles(page), [program.name, NOTES.name]);
  await audit(page, "phone-refused-file");

  await button(page, "Remove “program.bin”").tap();
  await button(page, "Send").tap();
  await page.getByText("I have read it.").waitFor();
});

test("a used-up token budget is explained in the user's time zone, and the message is kept", async () => {
  const timeZone = "Asia/Kathmandu";
  const page = await openQuickly(boardWithBudget, { timezoneId: timeZone, locale: "en-GB" });
  await say(page, "List them.", { words: "One moment.", calls: [["list-tasks", {}]] });
  await page.locator(".enact-ending[data-reason=failed]").waitFor();

  const refusals: { message: string; details: { resets_at: string } }[] = [];
  await page.route("**/copilot?details=true", async (route) => {
    const response = await route.fetch();
    if (route.request().method() === "POST") refusals.push(await response.json());
    await route.fulfill({ response });
  });
  await pick(page, NOTES);
  await say(page, "And these?");
  await page.locator(".enact-notice").waitFor();

  const { message, details } = refusals[0]!;
  const time = new Date(details.resets_at).toLocaleTimeString("en-GB", { timeStyle: "short", timeZone });
  const notice = await page.locator(".enact-notice").innerText();
  assert.ok(notice.includes(message) && notice.includes(time), notice);
  await audit(page, "budget");

  assert.deepEqual([await messageBox(page).inputValue(), await unsentFiles(page)], ["And these?", [NOTES.name]]);
  assert.deepEqual([refusals.length, await page.locator(".enact-notice button").count()], [1, 0]);
});
