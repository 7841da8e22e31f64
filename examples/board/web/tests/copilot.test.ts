import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";

import type { Page } from "playwright-core";

import { EMOJI, HOSTILE, audit, button, loaded, run, serveThePage, signIn, stored, task } from "./browser.ts";
import { script, withTheMock } from "./model.ts";

const board = await serveThePage(withTheMock);

async function afresh(): Promise<Page> {
  script.length = 0;
  const page = await signIn(board);
  await Promise.all([
    page.waitForResponse((it) => it.request().method() === "DELETE"),
    button(page, "New conversation").click(),
  ]);
  await page.getByRole("group", { name: "Ideas" }).waitFor();
  return page;
}

async function say(page: Page, words: string, ...replies: typeof script): Promise<void> {
  script.push(...replies);
  await page.getByRole("textbox", { name: "Message" }).fill(words);
  await button(page, "Send").click();
}

function create(title: string): number {
  return run<{ id: number }>(board, "create-task", `title=${title}`).id;
}

test("a card outlasts a reload, and its call runs once it is confirmed", async () => {
  const [id, page] = [create("Doomed"), await afresh()];
  await say(page, "Delete it.", { calls: [["delete-task", { task: id }]] }, { words: "It is gone." });
  const card = page.getByRole("group", { name: "Delete this task for good?" });
  await card.waitFor();
  await page.reload();
  assert.deepEqual([await card.getByText("Doomed").innerText(), stored(board, "Doomed").length], ["Doomed", 1]);
  await button(card, "Delete").click();
  await page.getByText("It is gone.").waitFor();
  await task(page, "To do", "Doomed").waitFor({ state: "detached" });
  assert.deepEqual([stored(board, "Doomed"), await card.getByRole("button").count()], [[], 0]);
});

test("of two cards at once, the one that is declined runs nothing", async () => {
  const [id, page] = [create("Also doomed"), await afresh()];
  const mail = { to: "ops@acme.test", message: "Two\nlines" };
  await say(
    page,
    "Do both.",
    {
      calls: [
        ["email-report", mail],
        ["delete-task", { task: id }],
      ],
    },
    { words: "One of two." },
  );
  const card = page.locator(".enact-card", { hasText: mail.to });
  assert.equal(await card.locator(".enact-text").innerText(), mail.message);
  await card.locator("[value=decline]").click();
  await button(page, "Delete").click();
  await page.getByText("One of two.").waitFor();
  assert.deepEqual((await page.locator(".enact-status").allInnerTexts()).toSorted(), ["Declined", "Done"]);
  assert.ok(!readdirSync(board.directory, { recursive: true }).some((name) => String(name).endsWith(".eml")));
});

test("a card whose confirmation does not reach the server offers its buttons again", async () => {
  const [id, page] = [create("Stubborn"), await afresh()];
  await say(page, "Delete it.", { calls: [["delete-task", { task: id }]] }, { words: "It is gone." });
  const card = page.getByRole("group", { name: "Delete this task for good?" });
  await card.waitFor();

  await page.route("**/copilot", (route) => route.abort(), { times: 1 });
  await button(card, "Delete").click();
  await page.getByText("The server could not be reached.").waitFor();
  assert.deepEqual([await card.getAttribute("data-state"), stored(board, "Stubborn").length], ["waiting", 1]);

  await button(card, "Delete").click();
  await page.getByText("It is gone.").waitFor();
  assert.deepEqual(stored(board, "Stubborn"), []);
});

test("a card that was answered in another tab says so, and the conversation can be reloaded", async () => {
  const [id, page] = [create("Contested"), await afresh()];
  await say(page, "Delete it.", { calls: [["delete-task", { task: id }]] }, { words: "It stays." });
  await button(page, "Delete").waitFor();
  const other = await page.context().newPage();
  await other.goto(board.url);
  await other.locator("[value=decline]").click();
  await other.getByText("It stays.").waitFor();
  await button(page, "Delete").click();
  await button(page, "Reload the conversation").click();
  await page.getByText("It stays.").waitFor();
  await page.getByRole("alert").waitFor({ state: "detached" });
  assert.equal(stored(board, "Contested").length, 1);
});

test("a form is filled in wrongly, and then rightly", async () => {
  const page = await afresh();
  await say(page, "Add a task.", { calls: [["create-task", { points: 500 }]] }, { words: "It is added." });
  const form = page.getByRole("form", { name: "Say more about the new task." });
  await form.getByLabel("Title").fill("x".repeat(121));
  await form.getByLabel("Points").fill("101");
  await form.locator("[value=accept]").click();
  await form.getByRole("alert").filter({ hasText: "120" }).waitFor();
  await form.getByRole("alert").filter({ hasText: "100" }).waitFor();
  await audit(page, "form");
  await form.getByLabel("Title").fill("From a form");
  await form.getByLabel("Points").fill("8");
  await form.locator("[value=accept]").click();
  await page.getByText("It is added.").waitFor();
  await task(page, "To do", "From a form").waitFor();
  assert.deepEqual(
    stored(board, "From a form").map(({ points }) => points),
    [8],
  );
});

test("a reload in mid-turn picks the turn up, and shows nothing twice", async () => {
  const [page, gate] = [await afresh(), Promise.withResolvers<void>()];
  const first = {
    words: "First this.",
    calls: [["create-task", { title: "Before the reload" }]],
  } satisfies (typeof script)[0];
  await say(
    page,
    "Add two.",
    first,
    { words: "One moment.", gate: gate.promise, calls: [["create-task", { title: "After the reload" }]] },
    { words: "Both are added." },
  );
  await page.getByText("One moment.").waitFor();
  await page.reload();
  await page.getByText("One moment.").waitFor();
  gate.resolve();
  await page.getByText("Both are added.").waitFor();
  await task(page, "To do", "After the reload").waitFor();
  assert.deepEqual(await page.locator(".words").allInnerTexts(), [
    "Add two.",
    "First this.",
    "One moment.",
    "Both are added.",
  ]);
  assert.equal(stored(board, "the reload").length, 2);
});

test("Stop ends the turn on the server, and keeps its text", async () => {
  const page = await afresh();
  await say(page, "Go on for ever.", { words: "Let me", gate: new Promise(() => {}) });
  await page.getByText("Let me").waitFor();
  await button(page, "Stop").click();
  await say(page, "Are you free?", { words: "I am." });
  await page.getByText("I am.").waitFor();
  assert.deepEqual(await page.locator(".words").allInnerTexts(), [
    "Go on for ever.",
    "Let me",
    "Are you free?",
    "I am.",
  ]);
});

test("a table is drawn as a chart, and is refreshed without the model", async () => {
  const page = await afresh();
  await say(
    page,
    "Count.",
    { calls: [["task-stats", { measures: ["tasks"], by: ["status"] }]] },
    { words: "Counted." },
  );
  await page.getByText("Counted.").waitFor();
  await page.getByRole("img", { name: "A bar chart" }).waitFor();
  const count = page.getByRole("row", { name: /^to ?do/i }).locator("[data-type=integer]");
  const before = Number(await count.innerText());
  create("One more");
  await button(page, "Refresh").click();
  await count.filter({ hasText: `${before + 1}` }).waitFor();
});

test("HTML, a direction override and 120 emoji are text everywhere", async () => {
  const [ids, page] = [[create(HOSTILE), create(EMOJI)], await afresh()];
  await say(page, HOSTILE, { words: HOSTILE, calls: ids.map((id) => ["delete-task", { task: id }]) });
  await button(page, "Delete").nth(1).waitFor();
  assert.deepEqual(await page.locator(".words").allTextContents(), [HOSTILE, HOSTILE]);
  const onCards = await page.locator(".enact-card dl > :first-child dd").allTextContents();
  assert.deepEqual(onCards, [HOSTILE.replace("\u202e", " "), EMOJI]);
  assert.equal(await page.locator("main :is(img, b)").count(), 0);
  await audit(page, "hostile");

  await page.reload();
  await loaded(page);
  for (const title of [HOSTILE, EMOJI]) {
    const shown = task(page, "To do", title).locator("bdi");
    assert.equal(await shown.textContent(), title);
    await shown.click();
    assert.equal(await page.getByLabel("Title").inputValue(), title);
    await page.keyboard.press("Escape");
  }
});
