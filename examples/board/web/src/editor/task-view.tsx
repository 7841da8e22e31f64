import { type ReactNode, useRef } from "react";

import { Problem } from "../problem.tsx";
import { Attachments } from "./attachments.tsx";
import { describe } from "./describe.ts";
import { Dialog } from "./dialog.tsx";
import { type Field, LABELS } from "./edits.ts";
import { History } from "./history.tsx";
import { type TaskProps, useTask } from "./use-task.ts";

const SHOWN: Field[] = ["status", "due_on", "project", "points", "notes"];

/** Shows a task and its files to a user who may not change it. */
export function TaskView({ team, id, card, onClose }: TaskProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const { saved, loading, attachments, error } = useTask(team, id, card);

  return (
    <Dialog ref={dialog} heading={<bdi>{saved.title || `Task #${id}`}</bdi>} onClose={onClose}>
      <dl>
        {SHOWN.map((field) => (
          <div key={field} data-name={field}>
            <dt className="quiet">{LABELS[field]}</dt>
            <dd dir="auto">{loading.includes(field) ? "…" : describe(team, field, saved[field])}</dd>
          </div>
        ))}
      </dl>
      <Attachments team={team} files={attachments} />
      <Problem error={error} />
      <div className="buttons">
        <button onClick={() => dialog.current?.close()}>Close</button>
      </div>
      <History team={team} id={id} />
    </Dialog>
  );
}
