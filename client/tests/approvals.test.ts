// Tests calls that wait for approval, and the functions, hooks and components that show their requests.

// oxlint-disable-next-line no-unassigned-import
import "./dom.ts";

import assert from "node:assert/strict";
import { type TestContext, afterEach, test } from "node:test";

import { act, cleanup, fireEvent, render, renderHook, screen } from "@testing-library/react";
import { ActionError, AwaitingApprovalError, type Row, callAction, onTouch, request, touch } from "enact-client";
import { type Approval, answerApproval, getApproval, listApprovals, withdrawApproval } from "enact-client/approvals";
import { ActionRow, ApprovalCard, useAction, useApproval, useApprovals, useSubmit } from "enact-client/react";
import { bindToUser } from "enact-client/session";
import { type ComponentProps, createElement as h } from "react";

import { rest, updateProfile } from "../../examples/board/web/src/actions.ts";
import { ORIGIN, network, stopTheClock } from "./page.ts";

afterEach(() => {
  cleanup();
  sessionStorage.clear();
});

const HOSTILE = "<img src=x onerror=alert(1)>\u202e";
const PENDING = { id: "a", url: `${ORIGIN}/actions/_approvals/a`, expires_at: "2999-01-01T00:00:00Z" };

function awaiting(): Response {
  return Response.json({ message: "Waiting.", code: "enact-awaiting-approval", approval: PENDING }, { status: 202 });
}

function approvalOf(id: string, more: Partial<Approval> = {}): Approval {
  return {
    ...PENDING,
    id,
    action: "archive",
    state: "pending",
    awaits: "other",
    requester: { id: "2", label: "Mia" },
    approver: null,
    model_driven: false,
    card: { title: "Archive it?", summary: [], labels: { approve: "Archive", decline: "Cancel" } },
    created_at: "2026-01-15T12:00:00Z",
    can_answer: (more.state ?? "pending") === "pending",
    can_withdraw: false,
    ...more,
  };
}

function keysOf(requests: Request[]): number[] {
  const keys = requests.map(({ headers }) => headers.get("idempotency-key"));
  return keys.map((key) => keys.indexOf(key));
}

/** Stops the clock, and returns a function that advances it while React renders. */
function clockOf(t: TestContext): (milliseconds: number) => Promise<void> {
  const advance = stopTheClock(t);
  return async (milliseconds) => {
    for (let left = milliseconds; left > 0; left -= 250) await act(() => advance(250));
  };
}

/** Resolves to the keys of the next batch of invalidations. */
function invalidations(): Promise<readonly string[]> {
  return new Promise((resolve) => {
    const stop = onTouch(["*"], (touched) => {
      stop();
      resolve(touched);
    });
  });
}

function showCard(approval: Approval, props: Partial<ComponentProps<typeof ApprovalCard>> = {}) {
  return render(h(ApprovalCard, { approval, onAnswer: async () => {}, onWithdraw: async () => {}, ...props }));
}

test("a call that waits is never taken for an output, is not retried, and invalidates only the inbox", async () => {
  const { fetch, requests } = network(awaiting);
  const touched = invalidations();

  const outcomes = await Promise.allSettled([
    callAction(updateProfile, { name: "A" }, { fetch }),
    callAction(rest.deleteTask, {}, { fetch, params: { team: "acme", task: 1 } }),
    callAction({ ...updateProfile, returns: "file" }, { name: "A" }, { fetch }),
    request("/refunds", { fetch, method: "POST" }),
  ]);
  for (const outcome of outcomes) {
    assert.ok(outcome.status === "rejected" && outcome.reason instanceof AwaitingApprovalError);
    assert.deepEqual([outcome.reason.status, outcome.reason.approval], [202, PENDING]);
  }
  assert.deepEqual([requests.length, await touched], [4, ["_approvals"]]);
});

test("any other 202 response is an output", async () => {
  const json = network(() => Response.json({ name: "A" }, { status: 202 }));
  assert.deepEqual(await callAction(updateProfile, { name: "A" }, { fetch: json.fetch }), { name: "A" });

  const text = network(() => new Response("Accepted", { status: 202 }));
  assert.equal(await (await request("/own", { fetch: text.fetch })).text(), "Accepted");
});

test("useAction shows a waiting call as no error, and repeats its key until it has an output", async () => {
  const { fetch, requests } = network((_, earlier) => (earlier < 3 ? awaiting() : Response.json({ name: "A" })));
  const { result } = renderHook(() => useAction(updateProfile, { fetch }));

  await act(() => result.current.call({ name: "A" }));
  assert.deepEqual([result.current.approval, result.current.error], [PENDING, undefined]);

  for (const name of ["B", "A", "A", "A"]) await act(() => result.current.call({ name }));
  assert.deepEqual([keysOf(requests), result.current.approval], [[0, 1, 0, 0, 4], undefined]);
});

test("a form that waits repeats its key for the same values only, even across a reload", async (t) => {
  t.after(bindToUser(1, () => {}));
  const { fetch, requests } = network((_, earlier) => (earlier < 3 ? awaiting() : Response.json({ name: "A" })));
  const renderForm = () =>
    renderHook(() =>
      useSubmit("profile", (name: string, idempotencyKey) =>
        callAction(updateProfile, { name }, { fetch, idempotencyKey }),
      ),
    ).result;

  const form = renderForm();
  assert.equal(await act(() => form.current.submit("Private")), false);
  assert.deepEqual([form.current.approval, form.current.error], [PENDING, undefined]);
  assert.doesNotMatch(Object.values(sessionStorage).join(), /Private/);

  const reloaded = renderForm();
  for (const name of ["Other", "Private", "Private", "Private"]) await act(() => reloaded.current.submit(name));
  assert.deepEqual(keysOf(requests), [0, 1, 0, 0, 4]);
});

test("a press after a request was declined or withdrawn asks again, with a new key", async () => {
  for (const code of ["enact-approval-declined", "enact-approval-withdrawn"]) {
    const { fetch, requests } = network((_, earlier) =>
      earlier % 3 === 1 ? Response.json({ message: "No.", code }, { status: 409 }) : awaiting(),
    );
    const { result } = renderHook(() => ({
      action: useAction(updateProfile, { fetch }),
      form: useSubmit(code, (name: string, idempotencyKey) =>
        callAction(updateProfile, { name }, { fetch, idempotencyKey }),
      ),
    }));

    for (const name of ["A", "A"]) await act(() => result.current.action.call({ name }));
    for (const name of ["A", "A"]) await act(() => result.current.form.submit(name));

    assert.deepEqual(keysOf(requests), [0, 0, 2, 3, 3, 5]);
    assert.deepEqual([result.current.action.approval, result.current.form.approval], [PENDING, PENDING]);
  }
});

test("the functions use the routes of approval requests", async () => {
  const { fetch, requests } = network(() => Response.json({ approval: approvalOf("a"), approvals: [] }));

  await listApprovals("/actions", { fetch });
  await listApprovals("/actions", { fetch, requester: "me", cursor: "b" });
  assert.deepEqual(await getApproval("/actions", "a/b", { fetch }), approvalOf("a"));
  await answerApproval("/actions", "a", { approved: false, reason: "No" }, { fetch });
  await withdrawApproval("/actions", "a", { fetch });

  assert.deepEqual(
    requests.map(({ method, url }) => `${method} ${url.replace(`${ORIGIN}/actions/_approvals`, "")}`),
    ["GET ", "GET ?requester=me&cursor=b", "GET /a%2Fb", "POST /a", "DELETE /a"],
  );
  assert.deepEqual(await requests[3]?.json(), { approved: false, reason: "No" });
});

test("the inbox follows invalidations, loads older pages, and recovers from an outage", async (t) => {
  const advance = clockOf(t);
  let newest: Approval[] | "down" = [approvalOf("b")];
  const { fetch, requests } = network(({ url }) => {
    if (newest === "down") throw new TypeError("Failed to fetch");
    if (url.includes("cursor=b")) return Response.json({ approvals: [approvalOf("a")], next_cursor: null });
    return Response.json({ approvals: newest, next_cursor: "b" });
  });

  const { result } = renderHook(() => useApprovals("/actions", { fetch }));
  await advance(60_000);
  assert.deepEqual([result.current.count, result.current.hasMore, requests.length], [1, true, 1]);

  act(() => result.current.showMore());
  await advance(250);
  assert.deepEqual([result.current.count, result.current.hasMore], [2, false]);

  newest = "down";
  touch(["_approvals"]);
  await advance(500);
  assert.deepEqual([result.current.count, result.current.error?.name], [2, "NetworkError"]);

  newest = [approvalOf("c"), approvalOf("b")];
  await advance(1_500);
  assert.deepEqual([result.current.count, result.current.error], [3, undefined]);
});

test("a request that the user answers stays in the inbox until and after its outcome is known", async (t) => {
  const advance = clockOf(t);
  const run = Promise.withResolvers<void>();
  let stored = approvalOf("a");
  const { fetch } = network(async ({ method, url }) => {
    if (method === "POST") {
      stored = approvalOf("a", { state: "approved" });
      await run.promise;
      stored = approvalOf("a", { state: "failed" });
    }
    if (url.endsWith("/a")) return Response.json({ approval: stored });
    return Response.json({ approvals: stored.can_answer ? [stored] : [], next_cursor: null });
  });
  const { result } = renderHook(() => useApprovals("/actions", { fetch }));
  const shown = () => [result.current.approvals?.map(({ state }) => state), result.current.count];
  await advance(250);

  act(() => void result.current.answer("a", { approved: true }));
  touch(["_approvals"]);
  await advance(500);
  assert.deepEqual(shown(), [["approved"], 0]);

  run.resolve();
  await advance(1_000);
  assert.deepEqual(shown(), [["failed"], 0]);
});

test("one request is polled while it runs and once it is due to expire, and no longer", async (t) => {
  const advance = clockOf(t);
  const expires_at = new Date(Date.now() + 10_000).toISOString();
  const replies = [
    approvalOf("a", { state: "approved" }),
    approvalOf("a", { state: "done" }),
    approvalOf("b", { expires_at }),
    approvalOf("b", { state: "expired" }),
  ];
  const { fetch, requests } = network((_, earlier) => Response.json({ approval: replies[earlier] }));
  const { result, rerender } = renderHook((id?: string) => useApproval("/actions", id, { fetch }));
  await advance(250);
  assert.equal(requests.length, 0);

  rerender("a");
  await advance(5_000);
  assert.deepEqual([result.current.approval?.state, requests.length], ["done", 2]);

  rerender("b");
  assert.equal(result.current.approval?.id, undefined);
  await advance(5_000);
  assert.equal(result.current.approval?.state, "pending");
  await advance(40_000);
  assert.deepEqual([result.current.approval?.state, requests.length], ["expired", 4]);
});

test("a card shows users' text as text, and links only to the page's origin", () => {
  const person = { id: "1", label: HOSTILE };
  const { container } = showCard(
    approvalOf("a", {
      state: "declined",
      requester: person,
      approver: person,
      card: { ...approvalOf("a").card, title: HOSTILE, summary: [{ label: HOSTILE, value: HOSTILE }] },
      error: { code: "declined", message: HOSTILE, reason: HOSTILE },
      link: "javascript:alert(1)",
    }),
  );

  assert.equal(container.querySelectorAll("img, a, button, input").length, 0);
  assert.equal([...container.querySelectorAll("bdi")].filter((it) => it.textContent === HOSTILE).length, 7);
});

test("a card sends one answer at a time, with a reason only if it declines, and shows why one failed", async () => {
  const answers: unknown[] = [];
  const reply = Promise.withResolvers<void>();
  showCard(approvalOf("a"), { onAnswer: (answer) => (answers.push(answer), reply.promise) });

  fireEvent.change(screen.getByLabelText("If you decline, you can say why"), { target: { value: "Later" } });
  for (const name of ["Archive", "Archive", "Decline"]) fireEvent.click(screen.getByRole("button", { name }));
  await act(async () => reply.reject(new ActionError({ message: "Try again." })));
  assert.equal(screen.getByRole("alert").textContent, "Try again.");

  await act(async () => fireEvent.click(screen.getByRole("button", { name: "Decline" })));
  assert.deepEqual(answers, [{ approved: true }, { approved: false, reason: "Later" }]);
});

test("a requester can only withdraw, and the card's text can be replaced", () => {
  showCard(approvalOf("a", { can_answer: false, can_withdraw: true }), { texts: { withdraw: "Zurückziehen" } });

  assert.equal(screen.getByRole("button").textContent, "Zurückziehen");
  assert.match(screen.getByRole("status").textContent, /Waiting for approval/);
});

test("a row that waits for approval links to its request, if that is on the page's origin", () => {
  const row: Row = { action: "a", label: "A", status: "ended", outcome: "awaiting-approval" };
  for (const [url, link] of [
    [PENDING.url, PENDING.url],
    ["https://other.test/a", undefined],
  ] as const) {
    const { container } = render(h(ActionRow, { row: { ...row, approval: { id: "a", url } } }));
    assert.deepEqual([container.textContent, container.querySelector("a")?.href], ["A Waiting for approval", link]);
  }
});
