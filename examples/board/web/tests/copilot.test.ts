// Tests the copilot panel while the server is healthy. `recovery.test.ts` tests its failures.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";

import type { Page } from "playwright-core";

import type { Counts } from "../src/actions.ts";
import { editorOf, finishWith } from "./board-page.ts";
import { EMOJI, HOSTILE, auditOnce, button, doubleClick, onEachEngine, run, stored, task } from "./browser.ts";
import { script, withTheMock } from "./model.ts";
import { card, createTask, messageBox, openAfresh, reload, said, say } from "./panel.ts";

const MARKDOWN = `## Open work

Two tasks are **overdue**, and \`#7\` is next.
See [the notes](https://notes.example/7), not [this](javascript:alert(1)).

- Ship it ![a pixel](/pixel.png?secret)
- [x] Test it

| Project | Tasks |
|---|--:|
| Site | 4 |`;

function states(page: Page): Promise<string[]> {
  return page.locator(".enact-state").allInnerTexts();
}

await onEachEngine((board) => {
  test("a double click confirms nothing, stops nothing and deletes no conversation", async () => {
    const [id, page] = [createTask(board, "Unread"), await openAfresh(board)];
    const requests: string[] = [];
    page.on("request", (sent) => requests.push(`${sent.method()} ${new URL(sent.url()).pathname}`));

    const gate = Promise.withResolvers<void>();
    script.push({ words: "A line.\n\n".repeat(40), gate: gate.promise });
    await messageBox(page).fill("Fill the panel.");
    await doubleClick(button(page, "Send"));
    await page.getByText("A line.").last().waitFor();
    gate.resolve();

    // The first click is on the part of the prompt that the card's Delete button will cover.
    script.push({ calls: [["delete-task", { task: id }]] });
    const prompt = page.getByRole("group", { name: "Ideas" }).getByRole("button").last();
    const box = (await prompt.boundingBox())!;
    const point = { x: box.x + box.width - 35, y: box.y + 2 };
    await page.mouse.click(point.x, point.y);
    const onAppearing = await page.waitForFunction(({ x, y }) => {
      const covering = document.elementFromPoint(x, y)?.closest("button");
      return covering?.value === "accept" && covering.outerHTML;
    }, point);
    assert.match(String(await onAppearing.jsonValue()), /aria-disabled="true"/);
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await button(page, "Delete").click({ trial: true });

    // A scroll carries the button under the still mouse, just before a click.
    await page.mouse.move(point.x, point.y);
    const log = page.getByRole("log");
    await log.evaluate((it) => it.scrollTo({ top: -60 }));
    await page.waitForTimeout(600);
    await log.evaluate((it) => it.scrollTo({ top: 0 }));
    await page.mouse.down();
    await page.mouse.up();

    // A button that the user scrolls to and then aims at works at once.
    script.push({ words: "It stays." });
    await log.evaluate((it) => it.scrollTo({ top: -30 }));
    await button(page, "Cancel").click();
    await page.getByText("It stays.").waitFor();
    assert.equal(stored(board, "Unread").length, 1);

    await doubleClick(button(page, "New conversation"));
    await page.getByText("Declared once").waitFor();
    assert.deepEqual(
      requests.filter((line) => line.includes("/copilot") && !line.startsWith("GET")),
      Array(3).fill("POST /teams/acme/copilot"),
    );
  });

  test("cards say what became of them, also after a reload, and no confirmation is dropped", async () => {
    const [doomed, spared, page] = [createTask(board, "Doomed"), createTask(board, "Spared"), await openAfresh(board)];
    const mail = { to: "ops@acme.test", message: "Two\nlines" };
    await say(page, "Do both.", {
      calls: [
        ["email-report", mail],
        ["delete-task", { task: doomed }],
      ],
    });
    await card(page, "Doomed").waitFor();
    await reload(page);
    assert.equal(await card(page, mail.to).locator(".enact-text").innerText(), mail.message);

    await button(page, "Delete").click();
    await card(page, "Doomed").getByText("Nothing happens until").waitFor();
    await say(page, "And the next.");
    await page.getByRole("alert").filter({ hasText: "Answer the remaining questions" }).waitFor();
    assert.deepEqual([await messageBox(page).inputValue(), stored(board, "Doomed").length], ["And the next.", 1]);
    await auditOnce(board, page, "held");

    script.push({ words: "One of two." }, { calls: [["delete-task", { task: spared }]] });
    await card(page, mail.to).locator("[value=decline]").click();
    await task(page, "To do", "Doomed").waitFor({ state: "detached" });
    await button(page, "Send").click();
    await card(page, "Spared").waitFor();
    await say(page, "Never mind.", { status: 400 });
    await page.locator(".enact-ending[data-reason=failed]").waitFor();

    const expected = ["Declined", "Confirmed", "Lapsed, and did not run"];
    const failure = await page.locator(".enact-ending").innerText();
    assert.deepEqual([await states(page), await page.getByText(failure).count()], [expected, 1]);

    await reload(page);
    assert.deepEqual([await states(page), await page.getByText(failure).count()], [expected, 1]);
    assert.match(await page.locator(".enact-row[data-status=done]").innerText(), new RegExp(`\\b${doomed}\\b`));
    assert.match(await card(page, "Spared").locator(".enact-note").innerText(), /without an answer/);
    assert.equal(stored(board, "Spared").length, 1);
    assert.ok(!readdirSync(board.directory, { recursive: true }).some((name) => String(name).endsWith(".eml")));
    await auditOnce(board, page, "answered");
  });

  test("a card that has changed or expired, or that another tab has answered, says why nothing ran", async () => {
    const [id, page] = [createTask(board, "Contested"), await openAfresh(board)];

    // The panel must not learn from a check of its own that a card has closed before it is answered.
    let hasAnswered = true;
    await page.route("**/copilot?details=true", (route) => {
      const sent = route.request().postData();
      if (sent) hasAnswered = sent.includes("approval-responded");
      return sent || hasAnswered ? route.continue() : route.abort();
    });

    await say(page, "Delete it.", { calls: [["delete-task", { task: id }]] }, { words: "It has changed." });
    await card(page, "Contested").waitFor();
    run(board, "update-task", `task=${id}`, "title=Contested again");
    await button(page, "Delete").click();
    await page.locator(".enact-row .enact-note", { hasText: /changed/ }).waitFor();

    await say(page, "Again.", { calls: [["delete-task", { task: id }]] }, { words: "It is too late." });
    await button(page, "Delete").waitFor();
    board.sql("update enact_approvals set expires_at = 1");
    await button(page, "Delete").click();
    await page.locator(".enact-row[data-status=refused] .enact-note", { hasText: /in time/ }).waitFor();

    await say(page, "Once more.", { calls: [["delete-task", { task: id }]] }, { words: "It stays." });
    await button(page, "Delete").waitFor();
    const other = await page.context().newPage();
    await other.goto(board.url);
    await other.locator("[value=decline]").click();
    await other.getByText("It stays.").waitFor();
    await other.close();

    await button(page, "Delete").click();
    await page.getByText("It stays.").waitFor();
    await button(page, "Reload the conversation").click();
    await page.locator(".enact-notice").waitFor({ state: "detached" });
    assert.deepEqual([(await states(page)).at(-1), stored(board, "Contested").length], ["Declined", 1]);
  });

  test("a turn is picked up after a reload, and Stop ends it and says so", async () => {
    const page = await openAfresh(board);
    await say(
      page,
      "Add one.",
      { words: "First this.", calls: [["create-task", { title: "Before the reload" }]] },
      { words: "Let me", gate: new Promise(() => {}) },
    );
    await page.getByText("Let me").waitFor();
    await reload(page);
    await button(page, "Stop").click();
    await page.locator(".enact-ending[data-reason=stopped]").waitFor();

    await say(page, "Are you free?", { words: "I am." });
    await page.getByText("I am.").waitFor();
    assert.deepEqual(await said(page), ["Add one.", "First this.", "Let me", "Are you free?", "I am."]);
    assert.match(await page.locator(".enact-row").innerText(), /Before the reload/);
    assert.equal(stored(board, "the reload").length, 1);
  });

  test("a refreshed table keeps its numbers after a reload, even if the chart's script fails", async () => {
    const page = await openAfresh(board);
    await say(
      page,
      "Count.",
      { calls: [["task-stats", { measures: ["tasks"], by: ["status"] }]] },
      { words: "There." },
    );
    await page.getByRole("img", { name: "A bar chart" }).waitFor();
    const count = page.getByRole("row", { name: /^to ?do/i }).locator("[data-type=integer]");
    const next = String(Number(await count.innerText()) + 1);
    createTask(board, "One more");
    await button(page, "Refresh").click();
    await count.filter({ hasText: next }).waitFor();

    await page.route("**/assets/chart-*", (route) => route.abort());
    await reload(page);
    await page.getByText("The chart could not be shown.").waitFor();
    assert.equal(await count.innerText(), next);
    assert.match(await page.locator(".enact-view time").innerText(), /\b20\d\d\b.*\d:\d\d/);
  });

  test("Undo takes back one call or a whole reply, and the history says that a model made them", async () => {
    const [id, page] = [createTask(board, "Named by hand"), await openAfresh(board)];
    const log = page.getByRole("log");
    const gate = Promise.withResolvers<void>();
    await say(
      page,
      "Tidy up.",
      {
        calls: [
          ["list-tasks", { search: "Named" }],
          ["update-task", { task: id, title: "Named by the model" }],
          ["create-task", { title: "Surplus one" }],
          ["create-task", { title: "Surplus two" }],
        ],
      },
      { words: "All tidy.", gate: gate.promise },
    );
    const undoAll = log.getByRole("button", { name: "Undo all" });
    await log.getByText("All tidy.").waitFor();
    assert.deepEqual([await log.getByRole("button", { name: "Undo:" }).count(), await undoAll.count()], [3, 0]);
    gate.resolve();
    await undoAll.waitFor();

    await button(page, "Named by the model").click();
    await editorOf(page).getByText("History").click();
    const marked = editorOf(page).getByRole("listitem").filter({ hasText: "By an AI model" });
    assert.match(await marked.innerText(), /edited the task.*Named by the model/s);
    await finishWith(page, "Cancel");

    const undoFirst = log.getByRole("button", { name: /^Undo:.*Surplus one/ });
    await undoFirst.click();
    await task(page, "To do", "Surplus one").waitFor({ state: "detached" });
    assert.equal(stored(board, "Surplus").length, 1);
    await auditOnce(board, page, "undo-row");

    await undoAll.click();
    await task(page, "To do", "Named by hand").waitFor();
    assert.deepEqual(await log.locator(".undo").allTextContents(), [...Array(3).fill(" Undone"), " All undone"]);
    assert.equal(stored(board, "Surplus").length, 0);

    await reload(page);
    await undoFirst.click();
    await log.getByRole("alert").getByText("already been undone").waitFor();
  });

  test("a model's move of many tasks waits for a card with their count, and can be undone", async () => {
    board.sql(`insert into tasks (team_id, title, status, created_at)
      select team_id, 'One of many', 'doing', created_at from tasks where team_id = 1 limit 26`);
    const count = (): Counts => run(board, "count-tasks");
    const [before, page] = [count(), await openAfresh(board)];
    const question = card(page, `Changes ${before.doing} tasks`);
    const rows = page.locator(".enact-row");

    await say(page, "Finish them.", { calls: [["move-tasks", { from: "doing", to: "done" }]] }, { words: "Moved." });
    await question.waitFor();
    assert.deepEqual([await rows.count(), count()], [0, before]);

    await reload(page);
    await question.waitFor();
    assert.deepEqual([await rows.count(), count()], [0, before]);

    await question.locator("[value=accept]").click();
    await page.getByText("Moved.", { exact: true }).waitFor();
    assert.deepEqual([await rows.getAttribute("data-status"), count().doing], ["done", 0]);

    // Until the board has shown the move, its old count would pass for the result of the undo.
    await page.getByRole("heading", { name: "Doing 0" }).waitFor();
    await page.getByRole("button", { name: "Undo:" }).click();
    await page.getByRole("heading", { name: `Doing ${before.doing}` }).waitFor();
    assert.deepEqual(count(), before);
  });

  test("a reply is safe Markdown, and all other text stays text, at 320 px with large type", async () => {
    const [ids, page] = [[createTask(board, HOSTILE), createTask(board, EMOJI)], await openAfresh(board)];
    const fetched: string[] = [];
    page.on("request", (sent) => fetched.push(sent.url()));

    await say(page, "**Plain**", { words: MARKDOWN });
    const reply = page.locator(".enact-markdown");
    await reply.getByRole("cell", { name: "Site" }).waitFor();
    assert.deepEqual(await reply.getByRole("link").allInnerTexts(), ["the notes"]);

    await say(page, HOSTILE, { words: HOSTILE, calls: ids.map((id) => ["delete-task", { task: id }]) });
    await button(page, "Delete").nth(1).waitFor();
    const [plain, , ...hostile] = await page.locator(".enact-words").allTextContents();
    assert.deepEqual([plain, hostile], ["**Plain**", [HOSTILE, HOSTILE]]);
    const onCards = await page.locator(".enact-card dl > :first-child dd").allTextContents();
    assert.deepEqual(onCards, [HOSTILE.replace("\u202e", " "), EMOJI]);
    assert.equal(await page.locator("main :is(img, b)").count(), 0);
    assert.ok(!fetched.some((url) => url.includes("pixel")));

    await page.setViewportSize({ width: 320, height: 640 });
    await page.addStyleTag({ content: "html { font-size: 200% }" });
    await button(page, "Copilot").click();
    await button(page, "Delete").last().click({ trial: true });
    await auditOnce(board, page, "large-text");
  });
}, withTheMock);
