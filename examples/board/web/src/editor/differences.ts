// Works out which of a task's fields one change in its history has affected.

import type { TaskChange } from "../actions.ts";
import { FIELDS, type Field } from "./edits.ts";

type TaskRow = TaskChange["before"];

/** One field's text before and after a change. The text is empty if the field had no value. */
export interface Difference {
  field: Field;
  from: string;
  to: string;
}

export function differencesOf({ before, after }: TaskChange): Difference[] {
  const fields = FIELDS.map((field) => ({ field, from: textOf(before, field), to: textOf(after, field) }));
  return fields.filter(({ from, to }) => from !== to);
}

function textOf(row: TaskRow, field: Field): string {
  const column = field === "project" ? "project_id" : field;
  return String(row?.[column] ?? "");
}
