import { type ReactNode, useEffect, useRef, useState } from "react";

import type { Status, Task } from "../actions.ts";
import { Problem } from "../problem.tsx";
import type { Team } from "../session.ts";
import { focusTask } from "./focus.ts";
import { DRAGGED_TASK, TaskCard } from "./task-card.tsx";
import { STATUSES, STATUS_NAMES } from "./task.ts";
import { useColumn } from "./use-column.ts";

interface Props {
  team: Team;
  status: Status;
  search: string;
  /** How many tasks match, including those that have not been loaded. */
  count: number | undefined;
  today: string;
  onOpen: (task: Task) => void;
  onMove: (task: number, to: Status) => void;
}

export function Column({ team, status, search, count, today, onOpen, onMove }: Props): ReactNode {
  const [isTarget, setTarget] = useState(false);
  const { tasks, error, hasMore, showMore } = useColumn(team, status, search);
  const next = STATUSES[STATUSES.indexOf(status) + 1];

  // The button moves to the end of the new cards or disappears, so the first new card gets the focus.
  const firstNewIndex = useRef<number>(undefined);
  useEffect(() => {
    const firstNew = firstNewIndex.current === undefined ? undefined : tasks?.[firstNewIndex.current];
    if (!firstNew) return;

    firstNewIndex.current = undefined;
    if (document.activeElement?.matches("body, .more button")) focusTask(firstNew.id);
  }, [tasks]);

  return (
    <section
      className="column"
      aria-label={STATUS_NAMES[status]}
      data-status={status}
      data-target={isTarget}
      onDragOver={(event) => {
        if (!event.dataTransfer.types.includes(DRAGGED_TASK)) return;
        event.preventDefault();
        setTarget(true);
      }}
      onDragLeave={() => setTarget(false)}
      onDrop={(event) => {
        setTarget(false);
        const id = Number(event.dataTransfer.getData(DRAGGED_TASK));
        if (!tasks?.some((task) => task.id === id)) onMove(id, status);
      }}
    >
      <h2 id={`column-${status}`} tabIndex={-1}>
        {STATUS_NAMES[status]} <span className="quiet">{count?.toLocaleString()}</span>
      </h2>
      {next && (
        <a className="skip" href={`#column-${next}`}>
          Skip to {STATUS_NAMES[next]}
        </a>
      )}
      <Problem error={error} />
      <ul>
        {tasks?.map((task) => (
          <TaskCard key={task.id} team={team} task={task} today={today} onOpen={onOpen} onMove={onMove} />
        ))}
        {tasks?.length === 0 && <li className="note">{search ? "Nothing matches." : "Nothing here."}</li>}
        {hasMore && (
          <li className="more">
            <button
              onClick={() => {
                firstNewIndex.current = tasks?.length;
                showMore();
              }}
            >
              Show more
            </button>
          </li>
        )}
      </ul>
    </section>
  );
}
