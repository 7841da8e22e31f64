import type { Status } from "../actions.ts";
import { formatDay } from "../board/days.ts";
import { STATUS_NAMES } from "../board/task.ts";
import type { Team } from "../session.ts";
import type { Field } from "./edits.ts";

/** Returns a field's value as people read it, such as a project's name in place of its id. */
export function describe(team: Team, field: Field, value: string): string {
  if (!value) return "None";

  switch (field) {
    case "status":
      return STATUS_NAMES[value as Status];
    case "due_on":
      return formatDay(value);
    case "project":
      return team.projects.find(({ id }) => `${id}` === value)?.name ?? `Project ${value}`;
    default:
      return value;
  }
}
