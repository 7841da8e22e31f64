import { ArrowLeft, ArrowRight, Calendar } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";

import type { Team } from "../session.ts";
import { STATUSES, STATUS_NAMES, type Status, type Task } from "./task.ts";

interface Props {
  team: Team;
  task: Task;
  wasMoved: boolean;
  onEdit: (task: Task) => void;
  onMove: (task: number, to: Status) => void;
}

export const DRAGGED_TASK = "application/x-board-task";
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

export function TaskCard({ team, task, wasMoved, onEdit, onMove }: Props): ReactNode {
  const title = useRef<HTMLButtonElement>(null);
  const canWrite = team.role !== "viewer";
  const project = team.projects.findIndex(({ id }) => id === task.project_id);

  // Moving a task creates a new element in another column. Give it the focus if the old element
  // still has the focus, or if the focus fell back to the body when the old element was removed.
  useEffect(() => {
    const wasOnIt = document.activeElement?.matches(`body, [data-task="${task.id}"] *`);
    if (wasMoved && wasOnIt) title.current?.focus();
  }, [wasMoved, task.id]);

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
      className="task"
      data-task={task.id}
      draggable={canWrite}
      onDragStart={(event) => event.dataTransfer.setData(DRAGGED_TASK, `${task.id}`)}
    >
      {canWrite ? (
        <button ref={title} className="title" onClick={() => onEdit(task)}>
          <bdi>{task.title}</bdi>
        </button>
      ) : (
        <bdi className="title">{task.title}</bdi>
      )}
      <div className="facts">
        <span>#{task.id}</span>
        {project >= 0 && (
          <bdi className="chip" data-hue={project % 4}>
            {team.projects[project]?.name}
          </bdi>
        )}
        {task.due_on && (
          <time dateTime={task.due_on} title={`Due on ${task.due_on}`}>
            <Calendar /> {DAY.format(new Date(task.due_on))}
          </time>
        )}
        {typeof task.points === "number" && <span>{task.points === 1 ? "1 pt" : `${task.points} pts`}</span>}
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
