import { useApprovals } from "enact-client/react";
import { Inbox } from "lucide-react";
import type { ReactNode } from "react";

import { type Team, actionsOf, pageOf } from "../session.ts";

/** Links to the inbox, with the number of requests that are waiting for the user's answer. */
export function InboxLink({ team, isCurrent }: { team: Team; isCurrent: boolean }): ReactNode {
  const { count, hasMore } = useApprovals(actionsOf(team));
  const shown = hasMore ? `${count}+` : `${count}`;

  return (
    <a
      className="place"
      href={pageOf(team, "/inbox")}
      title="Inbox"
      aria-label={count > 0 ? `Inbox ${shown} waiting` : "Inbox"}
      aria-current={isCurrent ? "page" : undefined}
    >
      <Inbox /> <span className="if-wide">Inbox</span> {count > 0 && <span className="badge">{shown}</span>}
    </a>
  );
}
