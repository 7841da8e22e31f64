// Tests the board's plain page and Enact's handling of HTML forms, in a real browser.

import assert from "node:assert/strict";
import { test } from "node:test";

import { startBoard } from "./board.ts";
import { browser, serve } from "./person.ts";

const board = await startBoard({ BOARD_PAGE: "none" });

async function signIn(email: string, password = "password") {
  const page = await browser.newPage();
  await page.goto(board.url);
  await page.getByLabel("Email").fill(email);
  await page.getByLabel("Password").fill(password);
  await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: "Sign in" }).click()]);
  const add = async (title: string) => {
    await page.getByLabel("Title").fill(title);
    await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: "Add task" }).click()]);
  };
  return { page, add, newest: () => page.getByRole("cell").first().innerText() };
}

test("a wrong password is named, and signs nobody in", async () => {
  const { page } = await signIn("owner@acme.test", "wrong");
  assert.equal(await page.getByRole("alert").innerText(), "That email and password do not match.");
  await page.goto(board.url);
  assert.equal(page.url(), `${board.url}/login`);
});

test("a form creates a task, whose title stays text, and comes back to its page", async () => {
  const { page, add, newest } = await signIn("owner@acme.test");
  await page.getByRole("link", { name: "Globex" }).click();
  await page.waitForURL("**/?team=globex");
  await add("<img src=x> & café");
  assert.equal(page.url(), `${board.url}/?team=globex`);
  assert.equal(await newest(), "<img src=x> & café");
});

test("a form that is invalid comes back with its message and what was typed", async () => {
  const { page, add } = await signIn("member@acme.test");
  await add("x".repeat(121));
  assert.equal(await page.getByRole("alert").innerText(), "title: This must have at most 120 characters.");
  assert.equal(await page.getByLabel("Title").inputValue(), "x".repeat(121));
});

test("a script's call needs the cookie's value in its header", async () => {
  const { page } = await signIn("member@acme.test");
  const statuses = await page.evaluate(async () => {
    const token = /XSRF-TOKEN=([^;]+)/.exec(document.cookie)?.[1] ?? "";
    const calls = [{ "X-XSRF-TOKEN": token }, undefined].map((headers) =>
      fetch("/teams/acme/actions/list-tasks", { method: "POST", headers }),
    );
    return (await Promise.all(calls)).map((response) => response.status);
  });
  assert.deepEqual(statuses, [200, 403]);
});

test("another origin's form is refused, even with the right token", async () => {
  const { page, newest } = await signIn("member@acme.test");
  const token = await page.locator("[name=_token]").first().inputValue();
  // Another port counts as the same site, so the browser does send the session cookie.
  const other = await serve((_, response) => {
    response.setHeader("Content-Type", "text/html");
    response.end(`<form method="post" action="${board.url}/teams/acme/actions/create-task">
      <input name="title" value="Forged"><input name="_token" value="${token}"><button>Go</button></form>`);
  });

  await page.goto(other);
  await page.getByRole("button").click();
  await page.waitForURL(`${board.url}/`);
  assert.match(await page.getByRole("alert").innerText(), /could not be tied to your session/);
  assert.notEqual(await newest(), "Forged");
});

test("signing out ends the session", async () => {
  const { page } = await signIn("viewer@acme.test");
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.waitForURL("**/login");
  await page.goto(`${board.url}/teams/acme/tasks/1`);
  assert.equal(page.url(), `${board.url}/login`);
});
