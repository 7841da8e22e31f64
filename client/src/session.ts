// Binds a page to the user for whom it was made, so that it never acts for or shows anyone else.

import { ActionError } from "./errors.ts";

/**
 * Why a page has to leave:
 *
 * - `signed-out`: the user signed out, in this tab or in another.
 * - `other-user`: someone else has signed in on this browser.
 * - `expired`: the server no longer accepts the session. The user's drafts are kept.
 */
export type LeaveReason = "signed-out" | "other-user" | "expired";

interface Binding {
  user: string;
  onLeave: (reason: LeaveReason) => void;
  hasLeft: boolean;
}

const CHANNEL = "enact-user";
const DRAFTS = "enact-draft/";

let binding: Binding | undefined;
let isSigningOut = false;

/**
 * Binds this page to the signed-in user, whose primary key is `user`.
 *
 * ```ts
 * bindToUser(session.user.id, () => location.replace("/login"));
 * ```
 *
 * All tabs of a browser share one session cookie. Without this call, a tab that was opened by one
 * user would act for the next user who signs in. After it, every request names `user`, and the
 * server refuses the request if the session belongs to anyone else.
 *
 * `onLeave` is called at most once. It should hide the user's data and leave the page.
 *
 * @returns A function that ends the binding, for an app that changes users without a page load.
 */
export function bindToUser(user: string | number, onLeave: (reason: LeaveReason) => void): () => void {
  const own: Binding = { user: encodeURIComponent(user), onLeave, hasLeft: false };
  binding = own;
  removeDrafts(draftPrefix());

  const channel = new BroadcastChannel(CHANNEL);
  channel.addEventListener("message", ({ data: current }) => {
    if (binding === own && current !== own.user) leave(current === null ? "signed-out" : "other-user");
  });
  // oxlint-disable-next-line require-post-message-target-origin -- A channel has only one origin.
  channel.postMessage(own.user);

  return () => {
    channel.close();
    if (binding === own) binding = undefined;
  };
}

/**
 * Runs `endSession`, and then tells every tab, including this one, that the user has signed out.
 *
 * ```ts
 * await signOut(() => request("/logout", { method: "POST" }));
 * ```
 *
 * A session that had already ended counts as a success. See {@link bindToUser}.
 *
 * @throws whatever else `endSession` throws. The user is then still signed in.
 */
export async function signOut(endSession: () => Promise<unknown>): Promise<void> {
  isSigningOut = true;
  try {
    await endSession();
  } catch (error) {
    if (!(error instanceof ActionError && error.status === 401)) throw error;
  } finally {
    isSigningOut = false;
  }
  leaveInEveryTab();
}

function leaveInEveryTab(): void {
  const channel = new BroadcastChannel(CHANNEL);
  // oxlint-disable-next-line require-post-message-target-origin -- A channel has only one origin.
  channel.postMessage(null);
  channel.close();

  leave("signed-out");
}

/** Returns the percent-encoded key of the user that the page is bound to. */
export function boundUser(): string | undefined {
  return binding?.user;
}

/** Tells the page to leave, unless it is not bound or has been told already. */
export function leave(reason: LeaveReason): void {
  // Another request can find the session gone before the reply to the sign-out has arrived. Leaving
  // the page cancels that reply, so the other tabs have to be told now.
  if (reason === "expired" && isSigningOut) return leaveInEveryTab();

  if (!binding) return;
  if (reason !== "expired") removeDrafts();
  if (binding.hasLeft) return;

  binding.hasLeft = true;
  binding.onLeave(reason);
}

/** Returns how the names of the user's drafts start, or `undefined` if no draft may be stored. */
export function draftPrefix(): string | undefined {
  return binding && !binding.hasLeft ? `${DRAFTS}${binding.user}/` : undefined;
}

/** Removes this tab's drafts, except those whose names start with `keptPrefix`. */
function removeDrafts(keptPrefix?: string): void {
  try {
    for (const name of Object.keys(sessionStorage)) {
      const isKept = keptPrefix !== undefined && name.startsWith(keptPrefix);
      if (name.startsWith(DRAFTS) && !isKept) sessionStorage.removeItem(name);
    }
  } catch {
    // A browser that blocks storage has no drafts to remove.
  }
}
