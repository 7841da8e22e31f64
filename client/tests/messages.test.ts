// Tests how `readMessages` combines the parts of a tool call.

import assert from "node:assert/strict";
import { test } from "node:test";

import { type Item, readMessages } from "enact-client";

type Part = Parameters<typeof readMessages>[0][number]["parts"][number];

const card = { action: "drop", effect: "destructive", title: "Drop?", summary: [], labels: {} };

function asked(id: string, state: string, approved?: boolean): Part[] {
  return [
    { type: "tool-drop", toolCallId: id, state, approval: { approved } },
    { type: "data-approval", id, data: card },
  ];
}

/** Reads one reply, which the user has followed with a message if `isPassed` is true. */
function read(parts: Part[], isPassed = false): Item[] {
  const later = isPassed ? [{ id: "u", role: "user", parts: [] }] : [];
  return readMessages([{ id: "m", role: "assistant", parts }, ...later])[0]?.items ?? [];
}

function states(items: Item[]): string[] {
  return items.flatMap((item) => ("state" in item ? item.state + (item.isHeld ? ", held" : "") : []));
}

test("an answer is held while another card waits, and lapses if the user moves on", () => {
  const parts = [...asked("a", "approval-responded", true), ...asked("b", "approval-requested")];
  assert.deepEqual(states(read(parts)), ["accepted, held", "waiting"]);
  assert.deepEqual(states(read(parts, true)), ["lapsed", "lapsed"]);
});

test("answers that were sent keep their states after the user has moved on", () => {
  const parts = [...asked("a", "approval-responded", true), ...asked("b", "output-denied", false)];
  assert.deepEqual(states(read(parts, true)), ["accepted", "declined"]);
});

test("the server's record of a card overrides the answer on the page, and a lapsed card has no row", () => {
  const data = { reason: "expired", note: "Too late.", question: { state: "lapsed", card } };
  const row = { type: "data-action", id: "a", data: { status: "ended" } };
  const [item, ...others] = read([
    ...asked("a", "output-denied", true),
    row,
    { type: "data-enact-call", id: "a", data },
  ]);
  assert.ok(item?.type === "card");
  assert.deepEqual([item.state, item.reason, item.note, others], ["lapsed", "expired", "Too late.", []]);
});

test("a stored call gives its question and then its row, which alone has the note", () => {
  const form = { action: "add", message: "Say more." };
  const details = { subject: "#18", reason: "unknown", note: "Check first.", question: { state: "accepted", form } };
  const row = { action: "add", label: "Adding", status: "failed", outcome: "unknown" };
  const [first, second] = read([
    { type: "data-action", id: "a", data: row },
    { type: "data-enact-call", id: "a", data: details },
  ]);

  assert.ok(first?.type === "form" && second?.type === "row");
  assert.deepEqual([first.form.message, first.form.fields, first.note], ["Say more.", [], undefined]);
  assert.deepEqual(second.row, { ...row, subject: "#18", reason: "unknown", note: "Check first.", link: undefined });
});

test("a turn's ending belongs to its message, and is not an item", () => {
  const ending = { reason: "stopped", note: "You stopped this." };
  const message = { id: "m", role: "assistant" };
  const parts = [{ type: "data-enact-turn", id: "m", data: ending }];
  assert.deepEqual(readMessages([{ ...message, parts }]), [{ ...message, items: [], ending }]);
});

test("a completed call's row has its journal entry, and its card does not", () => {
  const [first, second] = read([
    { type: "data-action", id: "a", data: { status: "done" } },
    { type: "data-enact-call", id: "a", data: { entry: 41, question: { state: "accepted", card } } },
  ]);

  assert.ok(first?.type === "card" && second?.type === "row");
  assert.deepEqual(["entry" in first, second.row.entry], [false, 41]);
});

test("a call that was rolled back for a card has no row until it runs again", () => {
  for (const [data, expected] of [
    [{ status: "ended", outcome: "awaiting-confirmation" }, ["card"]],
    [{ status: "running" }, ["card", "row"]],
  ]) {
    const items = read([{ type: "data-action", id: "a", data }, ...asked("a", "approval-requested")]);
    const types = items.map(({ type }) => type);
    assert.deepEqual(types, expected);
  }
});

test("a message's files are not items, and a file's URL never leads to another site", () => {
  const urls = [
    "/copilot/attachments/file_1",
    "https://other.test/a",
    "//other.test/a",
    "/\\other.test",
    "javascript:a",
  ];
  const parts = urls.map((url) => ({ type: "file", mediaType: "image/png", filename: "a.png", url }));
  const [message] = readMessages([{ id: "m", role: "user", parts }]);

  assert.deepEqual(message?.items, []);
  assert.deepEqual(
    message?.files?.map(({ url }) => url),
    [urls[0], undefined, undefined, undefined, undefined],
  );
});
