// Tests approval requests in the board's inbox, in its copilot and on Enact's own page.
//
// The tests run on SQLite only. The board's Rust tests cover the same routes on PostgreSQL.

import assert from "node:assert/strict";
import { afterEach, test } from "node:test";

import type { Locator, Page } from "playwright-core";

import type { ListProjectsOutput } from "../src/actions.ts";
import { enterCredentials, squeeze } from "./board-page.ts";
import { audit, button, callOverMcp, loaded, newTab, run, serveThePage, signedInTab, stored } from "./browser.ts";
import { withTheMock } from "./model.ts";
import { auditBothSizes, doubleClickWhileLoading, watchPosts } from "./own-pages.ts";
import { card, createTask, messageBox, say } from "./panel.ts";

const MARKUP = "<img src=x onerror=alert(1)> Not <b>yet</b>";

const board = await serveThePage(withTheMock);
afterEach(() => board.sql("delete from enact_approvals"));

async function open(email: string, path: string): Promise<Page> {
  const page = await signedInTab(board, email);
  await page.goto(board.url + path);
  return page;
}

function inboxLink(page: Page, name: string): Locator {
  return page.getByRole("banner").getByRole("link", { name, exact: true });
}

function project(page: Page, name: string): Locator {
  return page.getByRole("listitem").filter({ hasText: name });
}

function archivedProjects(): string[] {
  const { projects } = run<ListProjectsOutput>(board, "list-projects");
  return projects.filter(({ archived }) => archived).map(({ name }) => name);
}

test("an owner sees a member's requests arrive and answers them, and the member follows and withdraws", async () => {
  const [owner, member] = await Promise.all([open("owner@acme.test", "/inbox"), open("member@acme.test", "/projects")]);
  await owner.getByText("Nothing is waiting for your answer.").waitFor();

  for (const name of ["Billing", "Mobile app", "Website"]) {
    await button(project(member, name), "Ask to archive").click();
    await project(member, name).getByText("Waiting for approval").waitFor();
  }

  await member.reload();
  await project(member, "Website").getByText("Waiting for approval").waitFor();
  await inboxLink(owner, "Inbox 3 waiting").waitFor();

  await card(owner, "Mobile app").getByLabel("If you decline").fill(MARKUP);
  await button(card(owner, "Mobile app"), "Decline").click();
  await project(member, "Mobile app").getByText(MARKUP).waitFor();

  await button(card(owner, "Billing"), "Archive").click({ trial: true });
  await button(card(owner, "Billing"), "Archive").press("Enter");
  await card(owner, "Billing").locator(":focus", { hasText: "Approved and done" }).waitFor();
  await project(member, "Billing").getByText("Archived", { exact: true }).waitFor();
  await inboxLink(owner, "Inbox 1 waiting").waitFor();
  await Promise.all([audit(owner, "inbox"), audit(member, "projects")]);

  await inboxLink(member, "Inbox").click();
  await card(member, "Mobile app").getByText(MARKUP).waitFor();
  await squeeze(member, 200);
  await audit(member, "own-requests-small");
  await button(card(member, "Website"), "Withdraw").click();
  await card(member, "Website").getByText("Withdrawn", { exact: true }).waitFor();
  await inboxLink(owner, "Inbox").waitFor();
  await card(owner, "Website").waitFor({ state: "detached" });
  assert.deepEqual(archivedProjects(), ["Billing"]);

  await owner.goto(board.url);
  await button(owner, "New task").click();
  const offered = await owner.getByRole("dialog").getByLabel("Project").getByRole("option").allInnerTexts();
  assert.deepEqual(offered, ["None", "Mobile app", "Website"]);
});

test("Enact's page follows a sign-in, takes one answer from a double click, and tells the requester why", async () => {
  const response = await fetch(`${board.url}/teams/acme/actions/archive-project`, {
    method: "POST",
    headers: {
      authorization: `Bearer ${board.token("member@acme.test", "tasks:delete")}`,
      "content-type": "application/json",
    },
    body: JSON.stringify({ project: 1 }),
  });
  const { url } = (await response.json()).approval;

  const member = await open("member@acme.test", new URL(url).pathname);
  assert.deepEqual(await member.getByRole("button").allInnerTexts(), ["Withdraw the request"]);

  const owner = await newTab();
  await owner.goto(url);
  await enterCredentials(owner, "owner@acme.test");
  await owner.waitForURL(url);
  await auditBothSizes(owner, "request-page");

  // Enter in the field must not send an answer.
  const posts = watchPosts(owner);
  await owner.getByLabel("If you decline").fill(MARKUP);
  await owner.keyboard.press("Enter");
  await doubleClickWhileLoading(button(owner, "Decline"), 100);
  await owner.getByText("The request was declined").waitFor();
  assert.deepEqual([posts.length, owner.url()], [1, `${url}?answered`]);

  await member.reload();
  assert.equal(await member.getByRole("blockquote").innerText(), MARKUP);
  assert.equal(await member.getByRole("button").count(), 0);
  assert.ok(!archivedProjects().includes("Website"));
});

test("a copilot's card counts in the inbox, and the panel shows the answer that was given there", async () => {
  const id = createTask(board, "Answered elsewhere");
  const page = await open("owner@acme.test", "/");
  await loaded(page);

  await say(page, "Delete it.", { calls: [["delete-task", { task: id }]] });
  await inboxLink(page, "Inbox 1 waiting").waitFor();
  await messageBox(page).fill("Half a thought");

  const inbox = await open("owner@acme.test", "/inbox");
  await card(inbox, "Answered elsewhere").getByText("through an AI assistant").waitFor();
  await button(card(inbox, "Answered elsewhere"), "Delete").click();

  await page.locator(".enact-row[data-status=done]").waitFor();
  await inboxLink(page, "Inbox").waitFor();
  assert.equal(await card(page, "Answered elsewhere").getAttribute("data-state"), "accepted");
  assert.deepEqual([await messageBox(page).inputValue(), stored(board, "Answered elsewhere")], ["Half a thought", []]);
});

test("a token that is created with scopes shows them, and can do nothing else", async () => {
  const page = await open("owner@acme.test", "/settings");
  await page.getByLabel("Token name").fill("Reports");
  await page.getByLabel("Can write").check();
  await page.getByLabel("reports:read").check();
  await page.getByText("See reports on the team's work").waitFor();
  await button(page, "Create token").click();

  const token = await page.getByLabel("Your new token").inputValue();
  const row = page.getByRole("listitem").filter({ hasText: "Reports" });
  assert.match(await row.innerText(), /Limited to its scopes.*reports:read/s);

  const call = async (name: string): Promise<string> => (await callOverMcp(board, token, name, {})).text();
  assert.match(await call("workload"), /Website/);
  for (const name of ["list-tasks", "create-task"]) assert.match(await call(name), /"error"/);
});
