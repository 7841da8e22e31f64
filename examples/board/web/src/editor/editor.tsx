import { callAction, touch } from "enact-client";
import { ConfirmButton, useDraft, useSubmit } from "enact-client/react";
import { type ReactNode, useRef, useState } from "react";

import { deleteTask } from "../actions.ts";
import { beyond } from "../labelled.tsx";
import { Problem } from "../problem.tsx";
import { type Team, hasStatus, inTeam } from "../session.ts";
import { Attachments, FileField } from "./attachments.tsx";
import { Conflict } from "./conflict.tsx";
import { Dialog } from "./dialog.tsx";
import { type Edits, FIELDS, type Field, conflictsOf, markedAsSent, withEdits } from "./edits.ts";
import { Fields } from "./fields.tsx";
import { History } from "./history.tsx";
import { ConflictError, saveTask } from "./save.ts";
import { GONE, type TaskProps, useTask } from "./use-task.ts";

/** Edits an existing task. The fields that the user has not touched follow other people's changes. */
export function Editor({ team, id, card, onClose }: TaskProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const close = (): void => dialog.current?.close();

  const name = `${team.slug}/task/${id}`;
  const task = useTask(team, id, card);
  const [edits, setEdits] = useDraft<Edits>(name, {});
  const [file, setFile] = useState<File>();
  const [isSure, setSure] = useState(false);
  const conflicts = conflictsOf(task.saved, edits).filter((field) => !task.loading.includes(field));

  const save = useSubmit<void, void>(name, async (_, idempotencyKey) => {
    setEdits(markedAsSent(edits));
    try {
      await saveTask({ team, id, edits, file, idempotencyKey, onAttached: () => setFile(undefined) });
      setEdits(undefined);
      close();
    } catch (error) {
      if (error instanceof ConflictError) task.refresh();
      throw hasStatus(error, 404) ? GONE : error;
    }
  });
  const remove = useSubmit<void, void>(`${name}/delete`, async () => {
    await ensureDeleted(team, id);
    close();
  });

  function edit(field: Field, to: string): void {
    setEdits({ ...edits, [field]: { from: task.saved[field], ...edits[field], to } });
  }

  /** Settles a conflict. The user has now seen the saved value, so their edit may replace it. */
  function resolve(field: Field, keepsOwn: boolean): void {
    const own = { from: task.saved[field], to: edits[field]?.to };
    setEdits({ ...edits, [field]: keepsOwn ? own : undefined });
    dialog.current?.querySelector<HTMLElement>(`[name="${field}"]`)?.focus();
  }

  function discard(): void {
    // A second Escape closes even a busy dialog. The edits then stay until the request succeeds.
    if (!save.isPending) {
      setEdits(undefined);
      save.reset();
    }
    remove.reset();
    onClose();
  }

  const isResolved = save.error instanceof ConflictError && conflicts.length === 0;
  const saveError = isResolved ? undefined : beyond([...FIELDS, "file"], save.error);
  return (
    <Dialog ref={dialog} heading="Edit task" isBusy={save.isPending} onClose={discard}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          remove.reset();
          void save.submit();
        }}
      >
        <Fields
          team={team}
          values={withEdits(task.saved, edits)}
          loading={task.loading}
          isSaving={save.isPending}
          error={save.error}
          onChange={edit}
        />
        <FileField file={file} error={file && save.error} onChange={setFile} />
        <Attachments team={team} files={task.attachments} />
        <div className="conflicts" aria-live="polite">
          {conflicts.map((field) => (
            <Conflict key={field} team={team} field={field} theirs={task.saved[field]} onResolve={resolve} />
          ))}
        </div>
        <Problem error={remove.error ?? saveError ?? task.error} />
        <div className="buttons">
          {team.role === "owner" && !isSure && (
            <button type="button" className="danger" onClick={() => setSure(true)}>
              Delete
            </button>
          )}
          {isSure && (
            <ConfirmButton type="button" className="danger sure" autoFocus onClick={() => void remove.submit()}>
              Delete for good
            </ConfirmButton>
          )}
          <button type="button" disabled={save.isPending} onClick={close}>
            Cancel
          </button>
          <button className="primary" aria-busy={save.isPending}>
            Save
          </button>
        </div>
      </form>
      <History team={team} id={id} />
    </Dialog>
  );
}

/** Deletes a task. It may be gone already, for example if the reply to an earlier attempt was lost. */
async function ensureDeleted(team: Team, id: number): Promise<void> {
  try {
    await callAction(deleteTask, { task: id }, inTeam(team));
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    touch(deleteTask.touches);
  }
}
