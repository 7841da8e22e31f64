// Tests how the copilot panel shows a dataset's table, and lists the rows behind its bars, points and cells.

import assert from "node:assert/strict";
import { test } from "node:test";

import type { BrowserContextOptions, Locator, Page } from "playwright-core";

import type { Board } from "../../../../interop/tests/board.ts";
import { HOSTILE, auditOnce, button, onEachEngine } from "./browser.ts";
import { withTheMock } from "./model.ts";
import { openQuickly, say } from "./panel.ts";

/** The tasks of these tests are from 2020, which is long before any of the sample data. */
const PERIOD = { since: "2020-01-01", until: "2020-03-31" };

/** How many tasks were created in March. That is more than one page. */
const IN_MARCH = 60;

function addTasks(board: Board): void {
  const [website, billing] = [1, 3];
  const tasks = [
    ["January, open", website, "todo", "2020-01-10T15:00:00Z"],
    ["February, open", website, "todo", "2020-02-10T15:00:00Z"],
    // It is still February in the team's time zone.
    ["February, done", website, "done", "2020-03-01T02:00:00Z"],
    ["February, no project", null, "done", "2020-02-05T15:00:00Z"],
    ...Array.from({ length: IN_MARCH }, (_, place) => [`March ${place}`, billing, "todo", "2020-03-10T15:00:00Z"]),
  ];
  const values = tasks.map(([title, project, status, at]) => `(1, '${title}', ${project}, '${status}', '${at}')`);
  board.sql(`insert into tasks (team_id, title, project_id, status, created_at) values ${values.join(", ")}`);
}

/** Opens the board, and has the copilot ask the dataset about the period. */
async function ask(board: Board, query: object, options?: BrowserContextOptions): Promise<Page> {
  const page = await openQuickly(board, { locale: "en-US", timezoneId: "America/Los_Angeles", ...options });
  if (options?.isMobile) await button(page, "Copilot").tap();

  await say(page, "Count.", { calls: [["task-stats", { ...PERIOD, ...query }]] }, { words: "There." });
  await page.getByText("There.", { exact: true }).waitFor();
  return page;
}

/** Returns a position in the chart. `across` goes from 0 at its left edge to 1 at its right edge. */
async function inTheChart(page: Page, across: number): Promise<{ position: { x: number; y: number } }> {
  const box = (await page.locator("canvas[width]").boundingBox())!;
  return { position: { x: box.width * across, y: box.height * 0.6 } };
}

function list(page: Page, cell: string): Locator {
  return page.getByRole("group", { name: `The rows behind ${cell}`, exact: true });
}

/** Waits until the list has this status, and returns the titles of its tasks. */
async function titlesIn(rows: Locator, status: string): Promise<string[]> {
  await rows.getByRole("status").getByText(status, { exact: true }).waitFor();
  return rows.locator("tbody td:first-child").allInnerTexts();
}

function hasFocus(target: Locator): Promise<boolean> {
  return target.evaluate((it) => it === document.activeElement);
}

await onEachEngine((board) => {
  addTasks(board);

  test("a bar opens the rows of its own group and measure, and the Other bar opens none", async () => {
    const page = await ask(board, {
      measures: ["tasks", "done"],
      by: ["project"],
      limit: 2,
      other: true,
      totals: true,
    });
    const labels = await page.locator(".enact-view :is(tbody, tfoot) tr > :first-child").allInnerTexts();
    assert.deepEqual(labels, ["Billing", "Website", "Other", "Total"]);

    const chart = page.getByRole("img", { name: "A bar chart" });
    await chart.click(await inTheChart(page, 0.47));
    const all = await titlesIn(list(page, "Tasks · Project: Website"), "3 rows");
    assert.deepEqual(all, ["February, done", "February, open", "January, open"]);
    await auditOnce(board, page, "drill-down-bar");

    await chart.click(await inTheChart(page, 0.6));
    assert.deepEqual(await titlesIn(list(page, "Done · Project: Website"), "1 row"), ["February, done"]);

    await button(page, "Close the list").click();
    await chart.click(await inTheChart(page, 0.85));
    // The chart handles a click in the next frame.
    await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
    assert.equal(await page.locator(".enact-drill-down").count(), 0);
  });

  test("months are named as months, and a point opens its month in the team's time zone", async () => {
    const page = await ask(board, { measures: ["tasks"], grain: "month" });
    const labels = await page.locator(".enact-view td:first-child").allInnerTexts();
    assert.deepEqual(labels, ["Jan 2020", "Feb 2020", "Mar 2020"]);

    await page.getByRole("img", { name: "A line chart" }).click(await inTheChart(page, 0.5));
    const titles = await titlesIn(list(page, "Tasks · Created: Feb 2020"), "3 rows");
    assert.deepEqual(titles, ["February, done", "February, open", "February, no project"]);
    await auditOnce(board, page, "drill-down-line");
  });

  test("the keyboard opens a cell, reads every page, and returns to the cell", async () => {
    const page = await ask(board, { measures: ["tasks"], by: ["project"], totals: true });
    const cell = button(page, `${IN_MARCH + 4}. Show the rows behind Tasks · Total`);
    await cell.press("Enter");

    const rows = list(page, "Tasks · Total");
    assert.equal((await titlesIn(rows, "The first 50 rows")).length, 50);
    assert.ok(await hasFocus(rows));
    await auditOnce(board, page, "drill-down-page");

    await button(rows, "Show more").press("Enter");
    assert.equal(new Set(await titlesIn(rows, `${IN_MARCH + 4} rows`)).size, IN_MARCH + 4);
    assert.ok(await hasFocus(rows));

    await page.keyboard.press("Escape");
    await rows.waitFor({ state: "detached" });
    assert.ok(await hasFocus(cell));
  });

  test("on a phone, the group without a value opens, and a failed request can be tried again", async () => {
    const phone = { viewport: { width: 375, height: 740 }, hasTouch: true, isMobile: true };
    const page = await ask(board, { measures: ["tasks", "done"], by: ["project"], totals: true }, phone);
    await page.route("**/actions/task-stats", (route) => route.abort(), { times: 1 });
    await button(page, "1. Show the rows behind Tasks · Project: None").tap();

    const rows = list(page, "Tasks · Project: None");
    await rows.getByRole("alert").getByText("The server could not be reached.").waitFor();
    await auditOnce(board, page, "drill-down-failed");

    await button(rows, "Try again").press("Enter");
    assert.deepEqual(await titlesIn(rows, "1 row"), ["February, no project"]);
    await auditOnce(board, page, "drill-down-phone");
  });

  test("a filter that matches nothing is shown beside the zero, as text", async () => {
    const filters = [{ dimension: "project", values: ["web", HOSTILE] }];
    const page = await ask(board, { measures: ["tasks"], filters });

    const [misspelt = "", hostile = ""] = await page.getByRole("note").allInnerTexts();
    assert.match(misspelt, /“web”.*“Website”/);
    assert.match(hostile, /<img src=x/);
    await auditOnce(board, page, "unmatched");
  });
}, withTheMock);
