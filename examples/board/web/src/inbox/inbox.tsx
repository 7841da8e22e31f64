// oxlint-disable-next-line no-unassigned-import
import "enact-client/copilot.css";

import { ApprovalCard, useApprovals } from "enact-client/react";
import { type ReactNode, useId } from "react";

import { LiveStatus } from "../board/live-status.tsx";
import { Problem } from "../problem.tsx";
import { type Team, actionsOf } from "../session.ts";

/** Shows the requests that wait for the user's answer, and the requests that the user has made. */
export default function Inbox({ team }: { team: Team }): ReactNode {
  const waiting = useApprovals(actionsOf(team));
  const own = useApprovals(actionsOf(team), { requester: "me" });

  // A user answers their own copilot's requests, so those are in both lists. Each is shown once.
  const ownOnly = own.approvals?.filter(
    ({ id, can_answer }) => !can_answer && !waiting.approvals?.some((shown) => shown.id === id),
  );

  return (
    <main className="settings inbox">
      <title>{`Inbox · ${team.name} · Board`}</title>
      <div>
        <h1>
          Inbox · <bdi>{team.name}</bdi>
        </h1>
        <LiveStatus />
      </div>
      <Requests heading="Waiting for you" ifNone="Nothing is waiting for your answer." list={waiting} />
      <Requests
        heading="Your requests"
        ifNone="When you ask for something that needs an approval, you can follow it here."
        list={{ ...own, approvals: ownOnly }}
      />
    </main>
  );
}

interface Props {
  heading: string;
  ifNone: string;
  list: ReturnType<typeof useApprovals>;
}

function Requests({ heading, ifNone, list }: Props): ReactNode {
  const id = useId();
  return (
    <section aria-labelledby={id} aria-busy={!list.approvals && !list.error}>
      <h2 id={id}>{heading}</h2>
      {list.approvals?.map((approval) => (
        <ApprovalCard
          key={approval.id}
          approval={approval}
          onAnswer={(answer) => list.answer(approval.id, answer)}
          onWithdraw={() => list.withdraw(approval.id)}
        />
      ))}
      {list.approvals?.length === 0 && !list.hasMore && <div className="empty quiet">{ifNone}</div>}
      {list.hasMore && <button onClick={list.showMore}>Show older requests</button>}
      <Problem error={list.error} />
    </section>
  );
}
