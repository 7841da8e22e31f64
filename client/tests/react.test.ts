// oxlint-disable-next-line no-unassigned-import
import "./dom.ts";

import assert from "node:assert/strict";
import { afterEach, test } from "node:test";

import { act, cleanup, fireEvent, render, renderHook, screen } from "@testing-library/react";
import { type Item, type Row, ValidationError, readMessages, touch } from "enact-client";
import { ActionRow, AskForm, ConfirmCard, DataTable, useAction, useHoldRefresh, useTouch } from "enact-client/react";
import { createElement as h } from "react";

import { rest, updateProfile } from "../../examples/board/web/src/actions.ts";
import { ORIGIN, network } from "./page.ts";

afterEach(cleanup);

const HOSTILE = "<img src=x onerror=alert(1)>\u202e";
const labels = { approve: "Yes", accept: "Send", decline: "No", cancel: "Cancel" };

function read<Type extends Item["type"]>(type: Type, part: string, data: object): Extract<Item, { type: Type }> {
  const item = readMessages([{ id: "m", role: "assistant", parts: [{ type: part, id: "c", data }] }])[0]?.items[0];
  assert.equal(item?.type, type);
  return item as Extract<Item, { type: Type }>;
}

function formOf(properties: object, message = "Say more.") {
  const params = { message, requestedSchema: { properties, required: ["title"] } };
  return read("form", "data-elicitation", { params, multiline: ["notes"], labels });
}

/** Returns the link as `read` parses it, and the link that the component renders. */
function linksTo(link: unknown): unknown[] {
  const row = { action: "a", label: "A", status: "done", link } as Row;
  const shown = render(h(ActionRow, { row })).container.querySelector("a")?.getAttribute("href");
  return [read("row", "data-action", row).row.link, shown];
}

test("a row's link is shown only if it is text, HTTP, and on the page's origin", () => {
  assert.deepEqual(linksTo("/tasks/1?a#b"), [`${ORIGIN}/tasks/1?a#b`, `${ORIGIN}/tasks/1?a#b`]);
  const others = [
    "//other.test",
    "/\\other.test",
    "http://app.test/",
    "javascript:alert(1)",
    `blob:${ORIGIN}/1`,
    "https://",
    ["/a"],
    1,
  ];
  for (const link of others) assert.deepEqual(linksTo(link), [undefined, undefined], String(link));
});

test("every text from the server is text, isolated for direction", () => {
  const summary = [{ label: HOSTILE, value: HOSTILE }];
  const { card } = read("card", "data-approval", { title: HOSTILE, summary, text: HOSTILE, list: [HOSTILE], labels });
  const { form } = formOf({ title: { type: "string", title: HOSTILE, description: HOSTILE } }, HOSTILE);
  const columns = [{ key: "a", label: HOSTILE, type: "from-the-future" }];
  const table = { columns, rows: [{ a: HOSTILE }], caption: HOSTILE, truncated: false, chart: { type: "none", y: [] } };
  render(h(ActionRow, { row: { action: "a", label: HOSTILE, status: "done" } }));
  render(h(ConfirmCard, { card, state: "waiting", onAnswer: () => {} }));
  render(h(AskForm, { form, state: "waiting", onAnswer: () => {} }));
  render(h(DataTable, { table }));
  assert.deepEqual(
    screen.getAllByText(HOSTILE).map(({ tagName }) => tagName),
    Array(12).fill("BDI"),
  );
  assert.equal(document.querySelectorAll("img").length, 0);
});

test("a card shows a block that it does not know", () => {
  const { card } = read("card", "data-approval", { title: "Pay?", summary: [], labels, diff: { to: "<b>" } });
  const { container } = render(h(ConfirmCard, { card, state: "waiting", onAnswer: () => {} }));
  assert.equal(container.querySelector("dl")?.textContent, 'diff{"to":"<b>"}');
});

test("a card that the conversation has passed has lapsed, and has no buttons", () => {
  const parts = [{ type: "data-approval", id: "c", data: { title: "Pay?", summary: [], labels } }];
  const [item] =
    readMessages([
      { id: "m", role: "assistant", parts },
      { id: "u", role: "user", parts: [] },
    ])[0]?.items ?? [];
  assert.ok(item?.type === "card");
  render(h(ConfirmCard, { ...item, onAnswer: () => {} }));
  assert.deepEqual([item.state, screen.queryAllByRole("button").length], ["lapsed", 0]);
});

test("a form gives each kind of value in its own type, and leaves out what is blank", async () => {
  const item = formOf({
    title: { type: "string", default: "A" },
    notes: { type: "string" },
    points: { type: "integer", default: 0 },
    urgent: { type: "boolean" },
    at: { type: "string", format: "date-time", default: "2026-01-31T12:00:00Z" },
    project: { type: "string", oneOf: [{ const: "7", title: "Site" }], default: "7" },
    tags: { type: "array", items: { type: "string", enum: ["x", "y"] }, default: ["y"] },
  });
  const answers: unknown[] = [];
  render(h(AskForm, { ...item, onAnswer: (answer) => answers.push(answer) }));
  await act(async () => fireEvent.submit(screen.getByRole("form")));
  const at = "2026-01-31T12:00:00.000Z";
  assert.deepEqual(answers, [{ title: "A", points: 0, urgent: false, at, project: "7", tags: ["y"] }]);
  assert.equal(screen.getByLabelText("notes").tagName, "TEXTAREA");
});

test("a form shows the error of a field that it does not have", async () => {
  const error = new ValidationError({ message: "Invalid.", errors: { project: ["No such project."] } });
  render(h(AskForm, { ...formOf({ title: { type: "string" } }), onAnswer: () => Promise.reject(error) }));
  await act(async () => fireEvent.submit(screen.getByRole("form")));
  assert.equal(screen.getByRole("alert").textContent, "Invalid. No such project.");
});

test("a form puts an error beside its field and the focus in it, and any other error below", async () => {
  const errors = [
    new ValidationError({ message: "Invalid.", errors: { title: ["Too long."] } }),
    new Error("Offline."),
  ];
  render(h(AskForm, { ...formOf({ title: { type: "string" } }), onAnswer: () => Promise.reject(errors.shift()) }));
  await act(async () => fireEvent.submit(screen.getByRole("form")));
  assert.ok(screen.getByRole("textbox", { description: "Too long." }) === document.activeElement);
  await act(async () => fireEvent.submit(screen.getByRole("form")));
  assert.equal(screen.getByRole("alert").textContent, "Offline.");
});

test("useAction has the newest call's outcome, whichever ends last", async () => {
  const slow = Promise.withResolvers<Response>();
  const { fetch } = network((_, earlier) =>
    earlier ? Response.json({ message: "No." }, { status: 403 }) : slow.promise,
  );
  const { result } = renderHook(() => useAction(updateProfile, { fetch }));
  await act(async () => {
    const first = result.current.call({ name: "First" });
    assert.equal(await result.current.call({ name: "Second" }), undefined);
    slow.resolve(Response.json({ name: "First" }));
    assert.deepEqual(await first, { name: "First" });
  });
  assert.deepEqual(
    [result.current.isPending, result.current.output, result.current.error?.message],
    [false, undefined, "No."],
  );
});

test("useAction sends the latest render's ETag, and has no error after a 204 response", async () => {
  const { fetch } = network(({ headers }) =>
    headers.get("if-match") === '"new"'
      ? new Response(null, { status: 204 })
      : Response.json({ message: "Changed." }, { status: 412 }),
  );
  const useDeletion = (ifMatch: string) =>
    useAction(rest.deleteTask, { params: { team: "acme", task: 1 }, fetch, ifMatch });
  const { result, rerender } = renderHook(useDeletion, { initialProps: '"old"' });

  await act(() => result.current.call({}));
  assert.equal(result.current.error?.name, "PreconditionFailedError");

  rerender('"new"');
  await act(() => result.current.call({}));
  assert.deepEqual([result.current.isPending, result.current.error], [false, undefined]);
});

test("useTouch receives an invalidation once useHoldRefresh releases it", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const listener = t.mock.fn();
  const useEditor = (isDirty: boolean): void => {
    useTouch(["tasks"], listener);
    useHoldRefresh(isDirty);
  };
  const { rerender } = renderHook(useEditor, { initialProps: true });
  touch(["tasks"]);
  await act(async () => t.mock.timers.tick(150));
  assert.equal(listener.mock.callCount(), 0);
  rerender(false);
  await act(async () => t.mock.timers.tick(150));
  assert.equal(listener.mock.callCount(), 1);
});

test("a row shows nothing while its call waits for a confirmation card", () => {
  const row: Row = { action: "a", label: "A", status: "ended", outcome: "awaiting-confirmation" };
  assert.equal(render(h(ActionRow, { row })).container.innerHTML, "");
});
