// Stores what the user has typed in `sessionStorage`, under the user that the page is bound to.

import { page } from "./binding.ts";

const DRAFTS = "enact-draft/";

export function readDraft<T>(name: string): T | undefined {
  const prefix = ownPrefix();
  try {
    const stored = prefix && sessionStorage.getItem(prefix + name);
    return stored ? JSON.parse(stored) : undefined;
  } catch {
    return undefined;
  }
}

export function writeDraft(name: string, value: unknown): void {
  const prefix = ownPrefix();
  if (!prefix) return;
  try {
    if (value === undefined) sessionStorage.removeItem(prefix + name);
    else sessionStorage.setItem(prefix + name, JSON.stringify(value));
  } catch {
    // If storage is blocked or full, the value is still on the page until the next reload.
  }
}

/** Removes this tab's drafts, except those of a user who is bound to the page and has not left. */
export function removeOtherDrafts(): void {
  const prefix = ownPrefix();
  try {
    for (const name of Object.keys(sessionStorage)) {
      const isOwn = prefix !== undefined && name.startsWith(prefix);
      if (name.startsWith(DRAFTS) && !isOwn) sessionStorage.removeItem(name);
    }
  } catch {
    // A browser that blocks storage has no drafts to remove.
  }
}

/** Returns how the names of the user's drafts start, or `undefined` if no draft may be stored. */
function ownPrefix(): string | undefined {
  const { binding } = page;
  return binding && !binding.hasLeft ? `${DRAFTS}${binding.user}/` : undefined;
}
