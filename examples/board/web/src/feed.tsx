import { useQueryClient } from "@tanstack/react-query";
import type { FeedStatus } from "enact-client";
import { useChanges } from "enact-client/react";
import { type ReactNode, createContext } from "react";

import { type Team, actionsOf, sessionQuery } from "./session.ts";

export const FeedContext = createContext<FeedStatus>("connecting");

/**
 * Follows a team's change feed for the whole page, and gives its status to the children. The feed
 * refreshes the tasks, the projects and the inbox whenever anyone changes them.
 */
export function Feed({ team, children }: { team: Team; children: ReactNode }): ReactNode {
  const client = useQueryClient();

  // The feed ends if the user has been removed from the team, which the session then shows too.
  const status = useChanges(actionsOf(team), { onEnd: () => void client.invalidateQueries(sessionQuery) });

  return <FeedContext value={status}>{children}</FeedContext>;
}
