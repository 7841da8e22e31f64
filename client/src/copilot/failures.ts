// Sorts the failures of a copilot's requests by what the panel does about them.

import { ActionError } from "../errors.ts";

/** Stands for the 404 response about a conversation, whose own message does not say what is missing. */
export class ConversationGoneError extends Error {}

/** Returns whether the server may have acted on a request that failed with `error`. */
export function isUncertain(error: unknown): boolean {
  return error instanceof ActionError && (error.status < 400 || error.status >= 500);
}

/** Returns whether the conversation is not in the state that the page shows. */
export function isConflict(error: unknown): boolean {
  return error instanceof ActionError && error.status === 409;
}

export function isNotFound(error: unknown): boolean {
  return hasCode(error, "not-found");
}

/** Returns whether the server no longer has the key with which it encrypted the conversation. */
export function isUnreadable(error: unknown): boolean {
  return hasCode(error, "enact-conversation-unreadable");
}

/** Returns whether the token budget is used up. Unlike a rate limit, that lasts for hours or days. */
export function isOverBudget(error: unknown): boolean {
  return hasCode(error, "enact-token-budget-exceeded");
}

/** Returns the time at which the token budget is renewed, if `error` names one. */
export function budgetResetOf(error: unknown): Date | undefined {
  if (!isOverBudget(error)) return undefined;

  const time = new Date(String(detailOf(error, "resets_at")));
  return Number.isNaN(time.getTime()) ? undefined : time;
}

/** Returns one field of the error's `details`. */
export function detailOf(error: unknown, name: string): unknown {
  const details = error instanceof ActionError ? error.details : undefined;
  return (details as Record<string, unknown> | null | undefined)?.[name];
}

function hasCode(error: unknown, code: string): boolean {
  return error instanceof ActionError && error.code === code;
}
