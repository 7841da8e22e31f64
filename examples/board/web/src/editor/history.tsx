import { useQuery } from "@tanstack/react-query";
import { actionQuery } from "enact-client/query";
import { type ReactNode, useState } from "react";

import { taskHistory } from "../actions.ts";
import { Problem } from "../problem.tsx";
import { type Team, inTeam } from "../session.ts";
import { HistoryItem } from "./history-item.tsx";

interface Props {
  team: Team;
  id: number;
}

/** Lists the changes to a task, newest first. They are loaded only while the section is open. */
export function History({ team, id }: Props): ReactNode {
  const [isOpen, setOpen] = useState(false);

  return (
    <details className="history" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>History</summary>
      {isOpen && <Changes team={team} id={id} />}
    </details>
  );
}

function Changes({ team, id }: Props): ReactNode {
  const { data, error } = useQuery({
    ...actionQuery(taskHistory, { task: id }, { ...inTeam(team), touches: ["tasks"] }),
    // With a list from an earlier visit, the buttons would move just as the user reaches for one.
    gcTime: 0,
  });

  if (!data) return error ? <Problem error={error} /> : <p className="quiet">Loading…</p>;
  if (data.changes.length === 0) return <p className="quiet">No changes have been recorded.</p>;

  // One call can change a task twice. New changes arrive at the top, so the keys count from the bottom.
  const { changes } = data;
  const keys = changes.map(({ entry }, place) => {
    const earlier = changes.slice(place + 1).filter((other) => other.entry === entry);
    return `${entry}/${earlier.length}`;
  });

  return (
    <>
      <Problem error={error} />
      <ol aria-label="Changes">
        {changes.map((change, place) => (
          <HistoryItem key={keys[place]} team={team} change={change} />
        ))}
      </ol>
    </>
  );
}
