import { queryOptions } from "@tanstack/react-query";
import { ActionError, request, uri } from "enact-client";

export interface Team {
  id: number;
  slug: string;
  name: string;
  /** The IANA name of the zone in which the team counts days. */
  timezone: string;
  role: "viewer" | "member" | "owner";
  projects: { id: number; name: string }[];
  /** The scripted tour's prompts that this role can carry out, or null if a real model is set. */
  tour: string[] | null;
}

export interface Session {
  user: { id: number; name: string };
  teams: Team[];
}

export const sessionQuery = queryOptions({
  queryKey: ["session"],
  queryFn: async (): Promise<Session> => (await request("/session")).json(),
  meta: { touches: ["profile"] },
});

/** Returns the URL prefix of a team's actions, change feed and tables. */
export function actionsOf(team: Team): string {
  return uri("/teams/{team}/actions", { team: team.slug });
}

export function signInIfAsked(error: Error): void {
  if (error instanceof ActionError && error.status === 401) location.assign("/login");
}

export async function signOut(): Promise<void> {
  await request("/logout", { method: "POST" });
  location.assign("/login");
}
