import { useQueryClient } from "@tanstack/react-query";
import type { FeedStatus } from "enact-client";
import { useChanges } from "enact-client/react";
import type { ReactNode } from "react";

import { type Team, actionsOf, sessionQuery } from "../session.ts";

const MESSAGES: Record<FeedStatus, string> = {
  connecting: "Connecting…",
  live: "Live. Changes appear as they happen.",
  paused: "Paused while you are away.",
  offline: "Offline. Trying to reconnect…",
  ended: "This board is no longer live. Reload the page.",
};

/**
 * Follows the change feed, and says whether that is working. Together with `invalidateOnTouch`, the
 * feed refetches the tasks whenever anyone changes them.
 */
export function LiveStatus({ team }: { team: Team }): ReactNode {
  const client = useQueryClient();

  // The feed ends if the user has been removed from the team, which the session then shows too.
  const status = useChanges(actionsOf(team), { onEnd: () => void client.invalidateQueries(sessionQuery) });

  return (
    <p className="live quiet" data-status={status} aria-live="polite">
      {MESSAGES[status]}
    </p>
  );
}
