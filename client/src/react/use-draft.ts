// The React hook that keeps what a user has typed across a reload or a sign-in.

import { useState } from "react";

import { readDraft, writeDraft } from "../drafts.ts";

/**
 * Works like `useState`, but the value survives a reload of the tab and the end of the session.
 *
 * ```tsx
 * const [title, setTitle] = useDraft("new-task/title", "");
 * ```
 *
 * The value is stored as JSON in `sessionStorage`, for the user that `bindToUser` named. It is
 * removed when that user signs out or another user signs in. If the page is not bound to a user,
 * nothing is stored. To remove the draft, set it to `undefined`, which restores `initial`.
 */
export function useDraft<T>(name: string, initial: T): [value: T, setValue: (value: T | undefined) => void] {
  const [draft, setDraft] = useState(() => ({ name, value: readDraft<T>(name) }));
  if (draft.name !== name) setDraft({ name, value: readDraft<T>(name) });

  function setValue(value: T | undefined): void {
    writeDraft(name, value);
    setDraft({ name, value });
  }

  return [draft.value === undefined ? initial : draft.value, setValue];
}
