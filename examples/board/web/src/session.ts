import { queryOptions } from "@tanstack/react-query";
import { ActionError, request, uri } from "enact-client";
import { type LeaveReason, bindToUser, signOut } from "enact-client/session";

import { connection, prefix } from "./prefix.ts";

export interface Team {
  id: number;
  slug: string;
  name: string;
  /** The IANA name of the zone in which the team counts days. */
  timezone: string;
  role: "viewer" | "member" | "owner";
  projects: { id: number; name: string; archived: boolean }[];
  /** The scripted tour's prompts that this role can carry out, or null if a real model is set. */
  tour: string[] | null;
}

export interface Session {
  user: { id: number; name: string };
  teams: Team[];
}

export const sessionQuery = queryOptions({
  queryKey: ["session"],
  queryFn: loadSession,
  meta: { touches: ["profile", "projects"] },
});

let isBound = false;
let hasLeft = false;

async function loadSession(): Promise<Session> {
  const session: Session = await (await request("/session", connection)).json();

  // From here on, the server refuses this tab's requests if anyone else has signed in.
  if (!isBound) bindToUser(session.user.id, leave, { cookie: "board_user" });
  isBound = true;

  return session;
}

/** Returns the options with which a page calls one of a team's actions. */
export function inTeam(team: Team): { baseUrl: string; params: { team: string } } {
  return { ...connection, params: { team: team.slug } };
}

/** Returns the URL prefix of a team's actions, change feed and tables. */
export function actionsOf(team: Team): string {
  return prefix + uri("/teams/{team}/actions", { team: team.slug });
}

/** Returns the address of one of the page's paths for a team. */
export function pageOf(team: Team | undefined, path = "/"): string {
  return team ? `${prefix}${path}?team=${encodeURIComponent(team.slug)}` : prefix + path;
}

/** Leaves for the sign-in page if the error says that the session has ended. */
export function signInIfAsked(error: Error): void {
  if (hasStatus(error, 401)) leave("expired");
}

export function endSession(): Promise<void> {
  return signOut(() => request("/logout", { ...connection, method: "POST" }));
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ActionError && error.status === status;
}

function leave(reason: LeaveReason): void {
  if (hasLeft) return;
  hasLeft = true;

  // The next page can take a while to arrive, and until then the browser goes on showing this one.
  document.body.replaceChildren();
  document.title = "Board";

  const here = location.pathname + location.search;
  const home = `${prefix}/`;
  const signIn = `${prefix}/login`;
  const backHere = here === home ? signIn : `${signIn}?next=${encodeURIComponent(here)}`;
  const destinations = { expired: backHere, "signed-out": signIn, "other-user": home };
  location.replace(destinations[reason]);
}
