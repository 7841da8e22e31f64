import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { actionMutation, actionQuery } from "enact-client/query";
import { ArrowRightLeft, Plus, Search } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";

import { type Status, type Task, countTasks, updateTask } from "../actions.ts";
import { Editor } from "../editor/editor.tsx";
import { NewTask } from "../editor/new-task.tsx";
import { TaskView } from "../editor/task-view.tsx";
import { Problem } from "../problem.tsx";
import { type Team, inTeam } from "../session.ts";
import { useRecovery } from "../use-recovery.ts";
import { Column } from "./column.tsx";
import { useToday } from "./days.ts";
import { focusTask, moveFocusWithArrows, rememberPlace } from "./focus.ts";
import { LiveStatus } from "./live-status.tsx";
import { MoveAllDialog } from "./move-all-dialog.tsx";
import { MoveAllProgress } from "./move-all-progress.tsx";
import { STATUSES, STATUS_NAMES } from "./task.ts";
import { useMoveAll } from "./use-move-all.ts";
import { useOpened } from "./use-opened.ts";

/** The card with which the dialog was opened, and how to give the focus back to it. */
interface Opener {
  card: Task;
  restoreFocus: () => void;
}

export function Board({ team }: { team: Team }): ReactNode {
  const canWrite = team.role !== "viewer";
  const today = useToday(team.timezone);

  const [typed, setTyped] = useState("");
  const search = typed.trim();
  const counts = useQuery({
    ...actionQuery(countTasks, { search }, { ...inTeam(team), touches: ["tasks"] }),
    placeholderData: keepPreviousData,
  });

  // After an outage, the refreshed columns show whether a move that got no reply took effect.
  const move = useMutation(actionMutation(updateTask, inTeam(team)));
  useRecovery(() => move.isError && move.reset());

  const { buttonRef: moveAllButton, progressRef: moveAllProgress, ...moveAll } = useMoveAll(team);

  const [opened, setOpened] = useOpened();
  const [opener, setOpener] = useState<Opener>();
  const newTaskButton = useRef<HTMLButtonElement>(null);

  function moveTask(task: number, status: Status): void {
    // The focus follows a card to its new column, and so scrolls it into view there.
    focusTask(task);
    move.mutate({ task, status });
  }

  function openTask(card: Task): void {
    if (move.isError) move.reset();
    setOpener({ card, restoreFocus: rememberPlace(card.id) });
    setOpened(card.id);
  }

  function closeDialog(): void {
    if (typeof opened === "number") (opener?.restoreFocus ?? rememberPlace(opened))();
    else newTaskButton.current?.focus();

    setOpener(undefined);
    setOpened(undefined);
  }

  const TaskDialog = canWrite ? Editor : TaskView;
  return (
    <section className="board" aria-labelledby="team">
      <div className="toolbar">
        <div>
          <h1 id="team">
            <bdi>{team.name}</bdi>
          </h1>
          <LiveStatus />
        </div>
        <label className="search">
          <Search />
          <input
            type="search"
            aria-label="Search tasks"
            placeholder="Search"
            maxLength={120}
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
        </label>
        {canWrite && (
          <button
            ref={moveAllButton}
            className="move-all-button"
            aria-label="Move all"
            disabled={moveAll.job.isPending}
            onClick={moveAll.open}
          >
            <ArrowRightLeft /> <span>Move all</span>
          </button>
        )}
        {canWrite ? (
          <button ref={newTaskButton} className="primary" onClick={() => setOpened("new")}>
            <Plus /> New task
          </button>
        ) : (
          <span className="chip">Read only</span>
        )}
      </div>
      {moveAll.shown === "progress" && (
        <MoveAllProgress ref={moveAllProgress} job={moveAll.job} onDismiss={moveAll.dismiss} />
      )}
      <Problem error={move.error} />
      <p className="unseen" role="status">
        {move.data && `Moved to ${STATUS_NAMES[move.data.status]}.`}
      </p>
      <div className="columns" onKeyDown={moveFocusWithArrows}>
        {STATUSES.map((status) => (
          <Column
            key={status}
            team={team}
            status={status}
            search={search}
            count={counts.data?.[status]}
            today={today}
            onOpen={openTask}
            onMove={moveTask}
          />
        ))}
      </div>
      <p className="keys quiet">The arrow keys go from card to card, and from column to column.</p>
      {moveAll.shown === "dialog" && <MoveAllDialog job={moveAll.job} onClose={moveAll.close} />}
      {opened === "new" && canWrite && <NewTask team={team} onClose={closeDialog} />}
      {typeof opened === "number" && (
        <TaskDialog key={opened} team={team} id={opened} card={opener?.card} onClose={closeDialog} />
      )}
    </section>
  );
}
