import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { actionQuery } from "enact-client/query";
import { type ReactNode, useState } from "react";

import { listTasks } from "../actions.ts";
import { Problem } from "../problem.tsx";
import type { Team } from "../session.ts";
import { DRAGGED_TASK, TaskCard } from "./task-card.tsx";
import { STATUS_NAMES, type Status, type Task } from "./task.ts";

interface Props {
  team: Team;
  status: Status;
  search: string;
  /** The id of the task that the user has just moved to this column. */
  moved: number | undefined;
  onEdit: (task: Task) => void;
  onMove: (task: number, to: Status) => void;
}

const MOST_SHOWN = 50;

export function Column({ team, status, search, moved, onEdit, onMove }: Props): ReactNode {
  const [isTarget, setTarget] = useState(false);
  const { data, error } = useQuery({
    ...actionQuery(
      listTasks,
      { status, search, limit: MOST_SHOWN + 1 },
      { params: { team: team.slug }, touches: ["tasks"] },
    ),
    placeholderData: keepPreviousData,
  });
  const tasks = data?.tasks.slice(0, MOST_SHOWN);
  const hasMore = data?.tasks.length !== tasks?.length;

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
      <h2>
        {STATUS_NAMES[status]} <span className="quiet">{hasMore ? `${MOST_SHOWN}+` : tasks?.length}</span>
      </h2>
      <Problem error={error} />
      {/* A viewer's cards have no buttons, so the list must be focusable to scroll by keyboard. */}
      <ul tabIndex={team.role === "viewer" ? 0 : undefined}>
        {tasks?.map((task) => (
          <TaskCard
            key={task.id}
            team={team}
            task={task}
            wasMoved={task.id === moved}
            onEdit={onEdit}
            onMove={onMove}
          />
        ))}
        {tasks?.length === 0 && <li className="note">{search ? "Nothing matches." : "Nothing here."}</li>}
        {hasMore && <li className="note">Search to find older tasks.</li>}
      </ul>
    </section>
  );
}
