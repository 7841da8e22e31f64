import type { FeedStatus } from "enact-client";
import { type ReactNode, use } from "react";

import { FeedContext } from "../feed.tsx";

const MESSAGES: Record<FeedStatus, string> = {
  connecting: "Connecting…",
  live: "Live. Changes appear as they happen.",
  paused: "Paused while you are away.",
  offline: "Offline. Trying to reconnect…",
  ended: "This board is no longer live. Reload the page.",
};

/** Says whether the change feed is working. */
export function LiveStatus(): ReactNode {
  const status = use(FeedContext);
  return (
    <p className="live quiet" data-status={status} aria-live="polite">
      {MESSAGES[status]}
    </p>
  );
}
