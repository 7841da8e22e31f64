// Remembers which conversation a tab has open, across a reload.
//
// A page that is bound to a user stores this as a draft, which is removed when the user signs out.
// Unlike typed text, it is stored on other pages too, because the id is of no use to another user.

import { page } from "../binding.ts";
import { readDraft, writeDraft } from "../drafts.ts";
import { type ConversationKey, DEFAULT } from "./server.ts";

export function readLastOpen(path: string): ConversationKey {
  if (page.binding) return readDraft<ConversationKey>(nameOf(path)) ?? DEFAULT;

  try {
    return sessionStorage.getItem(nameOf(path)) ?? DEFAULT;
  } catch {
    return DEFAULT;
  }
}

export function writeLastOpen(path: string, key: ConversationKey): void {
  if (page.binding) return writeDraft(nameOf(path), key === DEFAULT ? undefined : key);

  try {
    if (key === DEFAULT) sessionStorage.removeItem(nameOf(path));
    else sessionStorage.setItem(nameOf(path), key);
  } catch {
    // If storage is blocked or full, a reload opens the default conversation.
  }
}

function nameOf(path: string): string {
  return `enact-conversation${path}`;
}
