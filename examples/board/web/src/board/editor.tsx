import { useMutation } from "@tanstack/react-query";
import { callAction } from "enact-client";
import { useHoldRefresh } from "enact-client/react";
import { type ReactNode, useEffect, useRef, useState } from "react";

import { attachFile, createTask, deleteTask, updateTask } from "../actions.ts";
import { Labelled, beyond } from "../labelled.tsx";
import { Problem } from "../problem.tsx";
import type { Team } from "../session.ts";
import { STATUSES, STATUS_NAMES, type Status, type Task } from "./task.ts";

interface Props {
  team: Team;
  /** The task to edit. If it is undefined, the editor creates a new task. */
  task: Task | undefined;
  onClose: () => void;
}

const FIELDS = ["title", "status", "due_on", "project", "points", "file"];

export function Editor({ team, task, onClose }: Props): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [isDirty, setDirty] = useState(false);
  const [isSure, setSure] = useState(false);
  const close = (): void => dialog.current?.close();
  const save = useMutation({ mutationFn: (form: FormData) => store(team, task, form), onSuccess: close });
  const remove = useMutation({
    mutationFn: (id: number) => callAction(deleteTask, { task: id }, { params: { team: team.slug } }),
    onSuccess: close,
  });
  const { error } = save;

  useEffect(() => dialog.current?.showModal(), []);
  useHoldRefresh(isDirty);

  return (
    <dialog ref={dialog} aria-labelledby="editor" onClose={onClose}>
      <form
        onChange={() => setDirty(true)}
        onSubmit={(event) => {
          event.preventDefault();
          if (!save.isPending) save.mutate(new FormData(event.currentTarget));
        }}
      >
        <h2 id="editor">{task ? "Edit task" : "New task"}</h2>
        <Labelled label="Title" name="title" error={error}>
          {(control) => <input {...control} dir="auto" required autoComplete="off" defaultValue={task?.title} />}
        </Labelled>
        <Labelled label="Status" name="status" error={error}>
          {(control) => (
            <select {...control} defaultValue={task?.status}>
              {STATUSES.map((status) => (
                <option key={status} value={status}>
                  {STATUS_NAMES[status]}
                </option>
              ))}
            </select>
          )}
        </Labelled>
        <Labelled label="Due" name="due_on" error={error}>
          {(control) => <input {...control} type="date" defaultValue={task?.due_on ?? ""} />}
        </Labelled>
        {task ? (
          <Labelled label="Attach a file" name="file" error={error}>
            {(control) => <input {...control} type="file" />}
          </Labelled>
        ) : (
          <>
            <Labelled label="Project" name="project" error={error}>
              {(control) => (
                <select {...control}>
                  <option value="">None</option>
                  {team.projects.map(({ id, name }) => (
                    <option key={id} value={id}>
                      {name}
                    </option>
                  ))}
                </select>
              )}
            </Labelled>
            <Labelled label="Points" name="points" error={error}>
              {(control) => <input {...control} type="number" />}
            </Labelled>
          </>
        )}
        <Problem error={beyond(FIELDS, error) ?? remove.error} />
        <div className="buttons">
          {task && team.role === "owner" && (
            <button type="button" className="danger" onClick={() => (isSure ? remove.mutate(task.id) : setSure(true))}>
              {isSure ? "Delete for good" : "Delete"}
            </button>
          )}
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button className="primary">{task ? "Save" : "Add task"}</button>
        </div>
      </form>
    </dialog>
  );
}

async function store(team: Team, task: Task | undefined, form: FormData): Promise<unknown> {
  const options = { params: { team: team.slug } };
  const text = (name: string): string => String(form.get(name) ?? "");
  const number = (name: string): number | undefined => (text(name) ? Number(text(name)) : undefined);
  const typed = { title: text("title"), status: text("status") as Status, due_on: text("due_on") || null };
  if (!task) {
    const input = { ...typed, due_on: typed.due_on ?? undefined, project: number("project"), points: number("points") };
    return callAction(createTask, input, options);
  }

  // Send only the fields that this user changed, so that another user's change to a different field
  // is not overwritten.
  const changed = Object.entries(typed).filter(([name, value]) => value !== task[name as keyof typeof typed]);
  await callAction(updateTask, { task: task.id, ...Object.fromEntries(changed) }, options);
  const file = form.get("file");
  return file instanceof File && file.name && callAction(attachFile, { task: task.id, file }, options);
}
