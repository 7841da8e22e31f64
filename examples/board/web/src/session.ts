import { queryOptions } from "@tanstack/react-query";
import { ActionError, request, uri } from "enact-client";

export interface Team {
  slug: string;
  name: string;
  role: "viewer" | "member" | "owner";
  projects: { id: number; name: string }[];
}

export interface Session {
  user: { name: string };
  teams: Team[];
  /** The prompts that the scripted tour responds to, or null if a real model is set. */
  tour: string[] | null;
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
