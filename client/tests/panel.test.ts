// Tests what `CopilotPanel` renders. The tests of the board's page cover it in a real browser.

// oxlint-disable-next-line no-unassigned-import
import "./dom.ts";

import assert from "node:assert/strict";
import { afterEach, test } from "node:test";

import { cleanup, render, screen } from "@testing-library/react";
import { CopilotPanel, type CopilotPanelProps } from "enact-client/copilot";
import { createElement as h } from "react";

import { ORIGIN, network } from "./page.ts";

afterEach(cleanup);

function text(role: string, words: string): object {
  return { id: role + words, role, parts: [{ type: "text", text: words }] };
}

async function show(messages: object[], props: Partial<CopilotPanelProps> = {}): Promise<HTMLElement> {
  const { fetch } = network(({ url }) =>
    url.includes("/stream") ? new Response(null, { status: 204 }) : Response.json({ messages }),
  );
  render(h(CopilotPanel, { path: "/copilot", fetch, ...props }), { reactStrictMode: true });
  return screen.findByRole("region", { busy: false });
}

test("a reply's HTML is text, and its images are never elements", async () => {
  const reply = `<script>alert(1)</script>\n\n<img src=/a> ![One](/b) ![Two][ref] **Bold**\n\n[ref]: /c`;
  const panel = await show([text("assistant", reply)]);
  assert.equal(panel.querySelectorAll("script, img, [src]").length, 0);
  assert.equal(screen.getByRole("log").textContent, "<script>alert(1)</script>\n<img src=/a> One Two Bold");
  assert.equal(panel.querySelector("strong")?.textContent, "Bold");
});

test("a link leads only to a web page or an email address, and names another site", async () => {
  const unsafe = ["javascript:alert(1)", "JaVa&#x73;cript:alert(1)", "data:text/html,a", "xmpp:a", "http://"];
  const links = [...unsafe, "/tasks/1", "/go?to=a", "//other.test/a", "https://app.test@other.test", "mailto:a@b.test"];
  await show([text("assistant", links.map((link) => `[Go](${link})`).join("\n\n"))]);

  assert.deepEqual(
    screen.getAllByRole("link").map((link) => [link.getAttribute("href"), link.parentElement?.textContent]),
    [
      [`${ORIGIN}/tasks/1`, "Go"],
      [`${ORIGIN}/go?to=a`, "Go (/go?to=a)"],
      ["https://other.test/a", "Go (other.test)"],
      ["https://app.test@other.test/", "Go (other.test)"],
      ["mailto:a@b.test", "Go (a@b.test)"],
    ],
  );
});

test("the suggestions never run out, and those that were used longest ago come first", async () => {
  const said = ["C", "A", "B", "C"].map((words, place) => ({ ...text("user", words), id: `${place}` }));
  await show(said, { suggestions: ["C", "B", "A"] });
  assert.equal(screen.getByRole("group", { name: "Ideas" }).textContent, " A B");
});

test("a chart that throws leaves its rows", async (t) => {
  t.mock.method(console, "error", () => {});
  const columns = [{ key: "n", label: "Tasks", type: "integer" }];
  const table = { columns, rows: [{ n: 7 }], truncated: false, chart: { type: "bar", y: ["n"] } };
  const parts = [{ type: "data-view", id: "c", data: { action: "count", table, at: "2026-01-15T12:00:00Z" } }];
  await show([{ id: "m", role: "assistant", parts }], { chart: () => assert.fail("No chart."), locale: "de" });

  assert.equal(screen.getByRole("cell").textContent, "7");
  assert.match(screen.getByRole("figure").textContent, /\.01\.2026.*The chart could not be shown/);
});

test("the panel's own text can be replaced", async () => {
  const card = { title: "Senden?", summary: [], labels: {} };
  const parts = [
    { type: "data-enact-call", id: "c", data: { question: { state: "accepted", card } } },
    { type: "data-action", id: "c", data: { label: "Post", status: "failed", outcome: "unknown" } },
  ];
  const texts = { title: "Hilfe", rowStatuses: { unknown: "Ungewiss" }, cardStates: { accepted: "Bestätigt" } };
  const panel = await show([{ id: "m", role: "assistant", parts }], { texts });
  assert.equal(panel.textContent, "HilfeSenden?Bestätigt Post Ungewiss");
});

test("a call that waits for another person says so, and links to its request", async () => {
  const approval = { id: "a", url: `${ORIGIN}/actions/_approvals/a` };
  const parts = [
    { type: "data-action", id: "c", data: { label: "Refund", status: "ended", outcome: "awaiting-approval" } },
    { type: "data-enact-call", id: "c", data: { reason: "awaiting-approval", note: "Nothing has run.", approval } },
  ];
  await show([{ id: "m", role: "assistant", parts }]);

  assert.equal(screen.getByRole("log").textContent, "Refund Waiting for approval Nothing has run.");
  assert.equal(screen.getByRole("link").getAttribute("href"), approval.url);
});

const COMPLETED_CALL = [
  { type: "data-action", id: "c", data: { label: "Added", status: "done" } },
  { type: "data-enact-call", id: "c", data: { entry: 41 } },
];

test("an app's components follow each row and each reply", async () => {
  await show([text("user", "Add it."), { id: "m", role: "assistant", parts: COMPLETED_CALL }], {
    afterRow: ({ row }) => ` [entry ${row.entry}]`,
    afterReply: ({ message }) => ` [turn ${message.id}]`,
  });
  assert.equal(screen.getByRole("log").textContent, "Add it.Added Done [entry 41] [turn m]");
});

test("an app's component that throws leaves the conversation", async (t) => {
  t.mock.method(console, "error", () => {});
  await show([{ id: "m", role: "assistant", parts: COMPLETED_CALL }], {
    afterRow: () => assert.fail("No button."),
    afterReply: () => assert.fail("No button."),
  });
  assert.equal(screen.getByRole("log").textContent, "Added Done");
});
