// Notices when the approval requests in a conversation are answered somewhere else, such as an inbox.

import type { UIMessage } from "ai";

import { APPROVALS_KEY } from "../approval-key.ts";
import { type Item, readMessages } from "../messages.ts";
import { pause } from "../pause.ts";
import { onTouch } from "../touches.ts";

/** The least time between two checks, in milliseconds, which keeps them within the copilot's rate limit. */
const SHORTEST_WAIT = 2_000;
/** How many checks follow one invalidation at most. Each wait is twice as long as the one before. */
const MOST_CHECKS = 6;

/**
 * `skipped` means that a check did not ask the server. `unsettled` means that a later check could find
 * a change, even if there is no invalidation before it.
 */
export type CheckResult = "skipped" | "settled" | "unsettled";

/** Returns a name for each card that the server is waiting on, and each call that awaits approval. */
export function openRequests(messages: readonly UIMessage[]): string[] {
  return readMessages(messages).flatMap(({ items }) => items.filter(isOpen).map(({ type, id }) => `${type} ${id}`));
}

/**
 * Calls `check` when approval requests have changed, until `signal` aborts.
 *
 * The change feed reports that a call was approved, but not that it has ended. So `check` is called
 * a few more times, for as long as it resolves to `unsettled`.
 */
export function checkOnChanges(check: () => Promise<CheckResult>, signal: AbortSignal): void {
  let latest = new AbortController();
  let rest: Promise<unknown> = Promise.resolve();

  async function checkRepeatedly(superseded: AbortSignal): Promise<void> {
    await rest;
    for (let checks = 0; checks < MOST_CHECKS && !superseded.aborted; checks++) {
      const checking = check();
      rest = checking.then((result) => (result === "skipped" ? undefined : pause(SHORTEST_WAIT, signal)));
      if ((await checking) !== "unsettled") return;
      await pause(SHORTEST_WAIT * 2 ** checks, superseded);
    }
  }

  const stopListening = onTouch([APPROVALS_KEY], () => {
    latest.abort();
    latest = new AbortController();
    void checkRepeatedly(AbortSignal.any([signal, latest.signal]));
  });
  signal.addEventListener("abort", stopListening);
}

function isOpen(item: Item): boolean {
  if (item.type === "row") return item.row.outcome === "awaiting-approval";
  return item.type === "card" && (item.state === "waiting" || item.isHeld === true);
}
