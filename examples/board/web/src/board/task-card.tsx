import { ArrowLeft, ArrowRight, Calendar } from "lucide-react";
import { type MouseEvent, type ReactNode, useLayoutEffect, useRef } from "react";

import type { Status, Task } from "../actions.ts";
import { type Team, pageOf } from "../session.ts";
import { formatDay } from "./days.ts";
import { keepFocus } from "./focus.ts";
import { STATUSES, STATUS_NAMES } from "./task.ts";

interface Props {
  team: Team;
  task: Task;
  /** The current day in the team's time zone. */
  today: string;
  onOpen: (task: Task) => void;
  onMove: (task: number, to: Status) => void;
}

export const DRAGGED_TASK = "application/x-board-task";

export function TaskCard({ team, task, today, onOpen, onMove }: Props): ReactNode {
  const card = useRef<HTMLLIElement>(null);
  const canWrite = team.role !== "viewer";
  const project = team.projects.findIndex(({ id }) => id === task.project_id);
  const isArchived = team.projects[project]?.archived;
  const isOverdue = task.status !== "done" && task.due_on !== null && task.due_on < today;

  // A layout effect is cleaned up while the card is still on the page, and so can still have the focus.
  useLayoutEffect(() => keepFocus(card.current!), []);

  function followLink(event: MouseEvent): void {
    const wantsAnotherTab = event.ctrlKey || event.metaKey || event.shiftKey;
    if (wantsAnotherTab) return;

    event.preventDefault();
    onOpen(task);
  }

  function mover(step: number, arrow: ReactNode): ReactNode {
    const to = STATUSES[STATUSES.indexOf(task.status) + step];
    return (
      to && (
        <button className="icon" title={`Move to ${STATUS_NAMES[to]}`} onClick={() => onMove(task.id, to)}>
          {arrow}
        </button>
      )
    );
  }

  return (
    <li
      ref={card}
      className="task"
      data-task={task.id}
      draggable={canWrite}
      onDragStart={(event) => canWrite && event.dataTransfer.setData(DRAGGED_TASK, `${task.id}`)}
    >
      {canWrite ? (
        <button className="title" onClick={() => onOpen(task)}>
          <bdi>{task.title}</bdi>
        </button>
      ) : (
        <a className="title" href={`${pageOf(team)}&task=${task.id}`} onClick={followLink}>
          <bdi>{task.title}</bdi>
        </a>
      )}
      <div className="facts">
        <span>#{task.id}</span>
        {project >= 0 && (
          <bdi className="chip" data-hue={isArchived ? undefined : project % 4}>
            {team.projects[project]?.name}
            {isArchived && " (archived)"}
          </bdi>
        )}
        {typeof task.points === "number" && <span>{task.points === 1 ? "1 pt" : `${task.points} pts`}</span>}
        {task.due_on && (
          <time dateTime={task.due_on} title={`Due on ${task.due_on}`} data-overdue={isOverdue}>
            <Calendar /> {formatDay(task.due_on)}
            {isOverdue && " · Overdue"}
          </time>
        )}
      </div>
      {canWrite && (
        <div className="moves">
          {mover(-1, <ArrowLeft />)}
          {mover(1, <ArrowRight />)}
        </div>
      )}
    </li>
  );
}
