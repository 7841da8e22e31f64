// Tests the table view in Chromium, inside the official host library for MCP Apps.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { build } from "rolldown";

import { startBoard } from "./board.ts";
import { browser, photograph, serve } from "./person.ts";

const board = await startBoard();
const client = new Client({ name: "host", version: "1.0.0" }, { versionNegotiation: { mode: "auto" } });
const requestInit = { headers: { Authorization: `Bearer ${board.token("member@acme.test", "actions:read")}` } };
await client.connect(new StreamableHTTPClientTransport(new URL("/mcp/t/acme", board.url), { requestInit }));
after(() => client.close());
const { tools } = await client.listTools();
const viewOf = (name: string) =>
  (tools.find((tool) => tool.name === name)?._meta?.ui as { resourceUri: string } | undefined)?.resourceUri;

const script = (
  await build({
    input: "tests/host.ts",
    platform: "browser",
    write: false,
    output: { format: "iife", codeSplitting: false },
  })
).output[0].code;
const host = await serve((_, response) => response.setHeader("content-type", "text/html").end("<!doctype html><body>"));

async function show(name: string, input: Record<string, unknown>, change = (json: string) => json) {
  const [content] = (await client.readResource({ uri: viewOf(name) ?? "" })).contents;
  assert.ok(content && "text" in content && content.mimeType === "text/html;profile=mcp-app");
  const result = change(JSON.stringify(await client.callTool({ name, arguments: input })));
  const page = await browser.newPage({ viewport: { width: 720, height: 400 } });
  await page.goto(host);
  await page.addScriptTag({ content: script });
  const trouble: string[] = [];
  page.on("request", (request) => trouble.push(request.url())).on("pageerror", (error) => trouble.push(error.message));
  await page.evaluate(([html, json]) => window.showView(html, JSON.parse(json)), [content.text, result] as const);
  const view = page.frameLocator("iframe");
  await view.locator("main :is(figure, p:not(:empty))").first().waitFor();
  return { page, view, trouble };
}

/** Returns the name of each time bucket, and asserts that the chart's axis uses the same names. */
async function labelsOf(grain: string, since: string, until: string): Promise<string[]> {
  const { view } = await show("task-stats", { measures: ["tasks"], grain, since, until });
  const labels = await view.locator("tbody td:first-child").allInnerTexts();
  const ends = (await view.locator("svg text").allTextContents()).slice(-2);
  assert.deepEqual(ends, [labels[0], labels.at(-1)]);
  return labels;
}

test("only a tool that returns a table has a view", () => {
  assert.deepEqual(tools.map(({ name }) => name).filter(viewOf), ["task-stats", "workload"]);
});

test("a table and its line chart follow the host's theme, and ask nothing of the network", async () => {
  const { page, view, trouble } = await show("task-stats", {
    measures: ["tasks", "done"],
    grain: "week",
    since: "-12w",
  });
  assert.equal(await view.locator("polyline").count(), 2);
  assert.equal(await view.locator("circle").count(), 2 * (await view.locator("tbody tr").count()));
  await page.waitForFunction(() => (document.querySelector("iframe")?.clientHeight ?? 0) > 400);
  await photograph(page, "view-line");
  for (const [colorScheme, ink] of [
    ["dark", "rgb(232, 234, 242)"],
    ["light", "rgb(27, 30, 40)"],
  ] as const) {
    await page.emulateMedia({ colorScheme });
    await view.locator(`html[style*="color-scheme: ${colorScheme}"]`).waitFor();
    assert.equal(await view.locator("figure").evaluate((figure) => getComputedStyle(figure).color), ink);
  }
  assert.deepEqual(trouble, []);
});

test("bars are as long as their numbers, and a name stays text", async () => {
  const name = "<img src=x> & more";
  const { page, view, trouble } = await show("workload", {}, (json) => json.replaceAll("Website", name));
  const numbers = (await view.locator("tbody td:nth-child(2)").allInnerTexts()).map(Number);
  const widths = await view.locator("rect").evaluateAll((bars) => bars.map((bar) => Number(bar.getAttribute("width"))));
  const scales = numbers.map((number, row) =>
    ((widths[(row * widths.length) / numbers.length] ?? 0) / number).toFixed(3),
  );
  assert.deepEqual([numbers.length, new Set(scales).size], [4, 1]);
  assert.deepEqual([await view.getByRole("cell", { name }).count(), trouble], [1, []]);
  await photograph(page, "view-bar");
});

test("months and quarters are named as such, and an hour as on the dataset's clock", async () => {
  assert.deepEqual(await labelsOf("month", "2026-01-01", "2026-02-28"), ["Jan 2026", "Feb 2026"]);
  assert.deepEqual(await labelsOf("quarter", "2025-10-01", "2026-03-31"), ["Q4 2025", "Q1 2026"]);
  assert.deepEqual(await labelsOf("year", "2025-01-01", "2026-12-31"), ["2025", "2026"]);

  // The team is in New York, whose clocks skip from 02:00 to 03:00 on this day.
  const hours = await labelsOf("hour", "2026-03-08", "2026-03-08");
  assert.deepEqual(hours.slice(1, 4), ["8 Mar 2026, 01:00", "8 Mar 2026, 02:00", "8 Mar 2026, 03:00"]);
});

test("the other row has a bar and differs from a group of that name, and the totals are the footer", async () => {
  const query = { measures: ["tasks"], by: ["status"], since: "all", limit: 1, other: true, totals: true };
  const { page, view, trouble } = await show("task-stats", query, (json) => json.replaceAll('"done"', '"Other"'));

  const labels = view.locator("tbody tr > :first-child");
  const styles = await labels.evaluateAll((cells) => cells.map((cell) => getComputedStyle(cell).fontStyle));
  assert.deepEqual(await labels.allInnerTexts(), ["Other", "Other"]);
  assert.deepEqual(styles, ["normal", "italic"]);
  assert.deepEqual([await view.locator("rect").count(), await view.locator(".other rect").count()], [2, 1]);

  const [group = 0, others = 0] = (await view.locator("tbody .number").allInnerTexts()).map(Number);
  assert.deepEqual(await view.locator("tfoot :is(th, td)").allInnerTexts(), ["Total", String(group + others)]);
  assert.deepEqual(trouble, []);
  await photograph(page, "view-other");
});

test("a filter that matches nothing is shown above the figures, as text", async () => {
  const filters = [{ dimension: "project", values: ["<img src=x>"] }];
  const { page, view, trouble } = await show("task-stats", { measures: ["tasks"], filters });
  assert.match(await view.locator("figure").innerText(), /<img src=x>.*\bTasks\s+0$/s);
  assert.deepEqual([await view.getByRole("note").count(), trouble], [1, []]);
  await photograph(page, "view-unmatched");
});

test("a duration has its two largest units, and its axis counts whole days", async () => {
  const structuredContent = {
    columns: [
      { key: "stage", label: "Stage", type: "text" },
      { key: "wait", label: "Wait", type: "duration" },
    ],
    rows: [356_400, 312, 0.44, 0].map((wait, place) => ({ stage: `Stage ${place}`, wait })),
    totals: { stage: null, wait: -312 },
    truncated: false,
    chart: { type: "bar", x: "stage", y: ["wait"] },
    caption: null,
  };
  const { page, view } = await show("workload", {}, () => JSON.stringify({ content: [], structuredContent }));
  assert.deepEqual(await view.locator("td.number").allInnerTexts(), ["4d 3h", "5m 12s", "0.4s", "0s", "-5m 12s"]);
  assert.deepEqual(await view.locator("svg > text").allTextContents(), ["0s", "2d", "4d", "6d"]);
  await photograph(page, "view-duration");
});

test("without structured content, the table is drawn from the result's metadata", async () => {
  const { view } = await show("workload", {}, (json) => {
    const { structuredContent, ...result } = JSON.parse(json);
    return JSON.stringify({ ...result, _meta: { "enact/table": structuredContent } });
  });
  assert.equal(await view.locator("tbody tr").count(), 4);
});

test("one row of numbers is drawn as figures, and a call that did not run as its message", async () => {
  const metrics = await show("task-stats", { measures: ["tasks", "done_share"] });
  assert.match((await metrics.view.locator("dd").allInnerTexts()).join(" "), /^\d+ [\d.]+%$/);
  const invalid = await show("task-stats", { measures: ["nothing"] });
  assert.match(await invalid.view.locator("main").innerText(), /^Not done/);
});
