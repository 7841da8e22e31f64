// Tests Enact's development console.

import assert from "node:assert/strict";
import { test } from "node:test";

import type { Page } from "playwright-core";

import type { Board } from "../../../../interop/tests/board.ts";
import { button, callOverMcp, newTab, onEachEngine, slowDown, stored } from "./browser.ts";
import { auditBothSizes, doubleClickWhileLoading, holdFirstMoment, watchPosts } from "./own-pages.ts";

async function openConsole(board: Board): Promise<Page> {
  const page = await newTab();
  await page.goto(`${board.url}/_enact`);
  return page;
}

async function fillIn(page: Page, person: string, action: string, input: object): Promise<void> {
  await page.getByLabel("Person").fill(person);
  await page.getByLabel("Tenant").fill("acme");
  await page.getByLabel("Action").selectOption(action);
  await page.getByLabel("Input").fill(JSON.stringify(input));
}

async function pressRun(page: Page): Promise<void> {
  await Promise.all([page.waitForEvent("load"), button(page, "Run").press("Enter")]);
}

await onEachEngine((board) => {
  test("Run writes once, despite a double click, an early click on the next page and a reload", async () => {
    const page = await slowDown(await openConsole(board));
    await fillIn(page, "member@acme.test", "create-task", { title: "Only once" });

    await doubleClickWhileLoading(button(page, "Run"), 60);
    await page.getByText("Done.", { exact: true }).waitFor();

    const posts = watchPosts(page);
    const release = await holdFirstMoment(page);
    await page.reload();
    await button(page, "Run").click({ force: true });
    await release();
    await button(page, "Run").hover();

    assert.deepEqual(posts, []);
    assert.equal(await page.locator("#model-reads").innerText(), "Done.");
    assert.equal(stored(board, "Only once").length, 1);

    await pressRun(page);
    assert.equal(stored(board, "Only once").length, 2);
  });

  test("a typo keeps the input, the failing check is named, and calls show the typed names", async () => {
    const page = await slowDown(await openConsole(board));
    await fillIn(page, "membr@acme.test", "create-task", { title: "After a typo" });
    await pressRun(page);
    assert.match(await page.getByRole("alert").innerText(), /There is no person/);

    await page.getByLabel("Person").fill("owner@globex.test");
    await pressRun(page);
    assert.match(await page.locator("#failed-check").innerText(), /^membership: the person is not a member/);

    const token = board.token("owner@globex.test", "actions:write");
    const real = await (await callOverMcp(board, token, "create-task", {})).json();
    assert.deepEqual(JSON.parse(await page.locator("#model-reads").innerText()), real.error);

    await page.getByLabel("Person").fill("owner@acme.test");
    await pressRun(page);
    assert.equal(stored(board, "After a typo").length, 1);
    const rows = page.getByRole("row", { name: "create-task completed mcp, by a model owner@acme.test acme" });
    assert.equal(await rows.count(), 2);
  });

  // The markup is the same on both engines.
  if (board.env.DATABASE_URL) return;

  test("each state of the console is accessible", async () => {
    const page = await openConsole(board);
    await auditBothSizes(page, "console-empty");

    for (const [state, person, text] of [
      ["typo", "nobody", "No outcome"],
      ["not-offered", "owner@globex.test", "What an MCP client gets"],
      ["table", "owner@acme.test", "What a model reads"],
    ] as const) {
      await fillIn(page, person, "workload", {});
      await pressRun(page);
      await page.getByRole("heading", { name: text }).waitFor();
      await page.locator("details").evaluateAll((all) => all[0]?.setAttribute("open", ""));
      await auditBothSizes(page, `console-${state}`);
    }
  });
});
