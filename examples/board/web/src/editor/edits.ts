// A task's fields as a form shows them, and the changes that the user has made to them.

import type { PatchUpdateTaskInput, Status, Task } from "../actions.ts";

export const LABELS = {
  title: "Title",
  notes: "Notes",
  status: "Status",
  due_on: "Due",
  project: "Project",
  points: "Points",
};

export type Field = keyof typeof LABELS;
export const FIELDS = Object.keys(LABELS) as Field[];

/** The text in each of the form's controls. */
export type Values = Record<Field, string>;

/** The user's change to one field. */
interface Edit {
  /** The saved value that the user saw when they began. */
  from: string;
  to: string;
  /** The value that the user last tried to save. The server may have it even if no reply came. */
  sent?: string;
}

/** The fields that the user has touched. */
export type Edits = Partial<Record<Field, Edit>>;

export const EMPTY: Values = { title: "", notes: "", status: "todo", due_on: "", project: "", points: "" };

export function valuesOf(task: Task, notes: string | null): Values {
  return {
    title: task.title,
    notes: notes ?? "",
    status: task.status,
    due_on: task.due_on ?? "",
    project: `${task.project_id ?? ""}`,
    points: `${task.points ?? ""}`,
  };
}

/** Converts the form's text to an action's input, in which an empty field is null. */
export function inputOf(values: Values): Required<PatchUpdateTaskInput> {
  return {
    title: values.title,
    notes: values.notes || null,
    status: values.status as Status,
    due_on: values.due_on || null,
    project: values.project ? Number(values.project) : null,
    points: values.points ? Number(values.points) : null,
  };
}

export function withEdits(saved: Values, edits: Edits): Values {
  const entries = FIELDS.map((field) => [field, edits[field]?.to ?? saved[field]]);
  return Object.fromEntries(entries);
}

/**
 * Returns the input that saves the edits. It leaves out every other field, so that it keeps what
 * someone else has changed there.
 */
export function changesOf(saved: Values, edits: Edits): PatchUpdateTaskInput {
  const input = inputOf(withEdits(saved, edits));
  return Object.fromEntries(unsavedFields(saved, edits).map((field) => [field, input[field]]));
}

/** Returns the fields that someone else has changed to another value while the user edited them. */
export function conflictsOf(saved: Values, edits: Edits): Field[] {
  return unsavedFields(saved, edits).filter(
    (field) => ![edits[field]?.from, edits[field]?.sent].includes(saved[field]),
  );
}

export function markedAsSent(edits: Edits): Edits {
  const entries = FIELDS.map((field) => [field, edits[field] && { ...edits[field], sent: edits[field].to }]);
  return Object.fromEntries(entries);
}

function unsavedFields(saved: Values, edits: Edits): Field[] {
  return FIELDS.filter((field) => edits[field] && edits[field].to !== saved[field]);
}
