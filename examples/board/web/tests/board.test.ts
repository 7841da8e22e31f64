import assert from "node:assert/strict";
import { test } from "node:test";

import { addTask, editorOf, finishWith, squeeze } from "./board-page.ts";
import { HOSTILE, audit, button, callOverMcp, loaded, run, serveThePage, signIn, stored, task } from "./browser.ts";

const board = await serveThePage();

test("a user signs in, changes team, and signs out", async () => {
  const page = await signIn(board);
  await audit(page, "board");
  await page.getByRole("link", { name: "Globex" }).click();
  await page.getByRole("heading", { name: "Globex" }).waitFor();
  const otherTab = await page.context().newPage();
  await otherTab.goto(`${board.url}/settings`);
  await otherTab.getByText("You have no tokens.").waitFor();

  // The reply to the sign-out is held back, so a refresh is the first to find the session gone.
  await page.route("**/logout", async (route) => {
    await route.fetch();
    await page.evaluate(`dispatchEvent(new Event("offline")), dispatchEvent(new Event("online"))`).catch(() => {});
  });
  await button(page, "Sign out").click();
  await Promise.all([page.waitForURL("**/login"), otherTab.waitForURL("**/login")]);
  assert.equal((await page.request.get(`${board.url}/teams/acme/tasks/1`)).status(), 401);
});

test("a task is created, wrongly and then rightly, dragged, edited and deleted", async () => {
  const page = await signIn(board);
  const editor = page.getByRole("dialog");
  await button(page, "New task").click();
  await editor.getByLabel("Title").fill("Write the manual");
  await editor.getByLabel("Points").fill("101");
  await button(editor, "Add task").click();
  assert.match(await editor.getByRole("alert").innerText(), /100/);
  await audit(page, "editor");
  await editor.getByLabel("Points").fill("5");
  await editor.getByLabel("Due").fill("2031-03-01");
  await button(editor, "Add task").click();

  await task(page, "To do", "Write the manual").dragTo(page.getByRole("heading", { name: "Doing" }));
  await button(task(page, "Doing", "Write the manual"), "Write the manual").click();
  await editor.getByLabel("Due").fill("");
  await editor
    .getByLabel("Attach a file")
    .setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("a") });
  const attached = page.waitForResponse("**/attach-file");
  await button(editor, "Save").click();
  assert.deepEqual(await (await attached).json(), { name: "a.txt", size: 1 });
  const [saved] = stored(board, "Write the manual");
  assert.deepEqual([saved?.status, saved?.points, saved?.due_on], ["doing", 5, null]);

  await button(page, "Write the manual").click();
  await button(editor, "Delete").click();
  await button(editor, "Delete for good").click();
  await task(page, "Doing", "Write the manual").waitFor({ state: "detached" });
  assert.deepEqual(stored(board, "Write the manual"), []);
});

test("two tabs follow writes that are made over MCP, one by streaming and one by polling", async () => {
  const first = await signIn(board);
  const second = await first.context().newPage();
  await second.route("**/_changes*", (route) =>
    route.request().method() === "GET" ? route.abort() : route.continue(),
  );
  await second.goto(board.url);
  await loaded(second);
  const token = board.token("member@acme.test", "actions:read", "actions:write");
  // A tab also refreshes when it connects, so only the second task proves that the feed works.
  for (const title of ["First over MCP", "Second over MCP"]) {
    assert.match(await (await callOverMcp(board, token, "create-task", { title })).text(), /Done\./);
    for (const tab of [first, second]) await task(tab, "To do", title).waitFor();
  }
});

test("a viewer can search, and is offered no way to write", async () => {
  run(board, "create-task", "title=Only 100% match");
  const page = await signIn(board, "viewer@acme.test");
  await audit(page, "viewer");
  await page.getByRole("searchbox").fill("100%");
  await page.getByText("Nothing matches.").nth(1).waitFor();
  await page.locator(".task").nth(1).waitFor({ state: "detached" });
  assert.equal(await page.locator(".task .title").innerText(), "Only 100% match");
  assert.equal(await page.getByRole("region", { name: "Acme" }).getByRole("button").count(), 0);
});

test("a write that cannot reach the server says so, and keeps what was typed", async () => {
  const page = await signIn(board);
  await button(page, "New task").click();
  await page.getByLabel("Title").fill("While offline");
  await page.context().setOffline(true);
  await button(page, "Add task").click();
  assert.equal(await page.getByRole("dialog").getByRole("alert").innerText(), "The server could not be reached.");
  await page.context().setOffline(false);
  await button(page, "Add task").click();
  await task(page, "To do", "While offline").waitFor();
});

test("every page fits in 320 pixels, also with text of twice the size", async () => {
  addTask(board, HOSTILE, "due_on=2001-01-01", "project=2", "points=8");
  const page = await signIn(board, "owner@acme.test", { hasTouch: true });
  await squeeze(page, 100);
  await audit(page, "narrow-board");
  await squeeze(page, 200);
  await audit(page, "large-board");

  await page.locator(".task .title").first().click();
  await button(editorOf(page), "Delete").click();
  await audit(page, "large-editor");
  await finishWith(page, "Cancel");

  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByText("You have no tokens.").waitFor();
  await squeeze(page, 200);
  await audit(page, "large-settings");

  await page.goto(`${board.url}/?team=initech`);
  await page.getByRole("heading", { name: "Team not found" }).waitFor();
  await audit(page, "unknown-team");
});
