import type { ChangeEvent, ReactNode } from "react";

import { STATUSES, STATUS_NAMES } from "../board/task.ts";
import { Labelled } from "../labelled.tsx";
import type { Team } from "../session.ts";
import { type Field, LABELS, type Values } from "./edits.ts";

interface Props {
  team: Team;
  values: Values;
  /** The fields whose saved values have not arrived yet, and that therefore cannot be edited. */
  loading?: Field[];
  /** Whether the form is being saved. What was typed now would be lost when the dialog closes. */
  isSaving: boolean;
  error: Error | undefined;
  onChange: (field: Field, value: string) => void;
}

/** The properties that connect a control to its field. */
interface Control {
  id: string;
  value: string;
  onChange: (event: ChangeEvent<HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement>) => void;
}

/** The controls that a new task and an existing task have in common. */
export function Fields({ team, values, loading = [], isSaving, error, onChange }: Props): ReactNode {
  // An archived project takes no new tasks, so it is offered only to a task that is already in it.
  const projects = team.projects.filter(({ id, archived }) => !archived || `${id}` === values.project);

  function field(name: Field, render: (control: Control) => ReactNode): ReactNode {
    const binding = { value: values[name], disabled: loading.includes(name), readOnly: isSaving };
    // A `<select>` ignores `readOnly`.
    const change: Control["onChange"] = (event) => {
      if (!isSaving) onChange(name, event.target.value);
    };
    return (
      <Labelled label={LABELS[name]} name={name} error={error}>
        {(control) => render({ ...control, ...binding, onChange: change })}
      </Labelled>
    );
  }

  return (
    <>
      {field("title", (control) => (
        <input {...control} dir="auto" required autoComplete="off" />
      ))}
      {field("status", (control) => (
        <select {...control}>
          {STATUSES.map((status) => (
            <option key={status} value={status}>
              {STATUS_NAMES[status]}
            </option>
          ))}
        </select>
      ))}
      {field("due_on", (control) => (
        <input {...control} type="date" max="9999-12-31" />
      ))}
      {field("project", (control) => (
        <select {...control}>
          <option value="">None</option>
          {projects.map(({ id, name, archived }) => (
            <option key={id} value={id}>
              {archived ? `${name} (archived)` : name}
            </option>
          ))}
        </select>
      ))}
      {field("points", (control) => (
        <input {...control} type="number" />
      ))}
      {field("notes", (control) => (
        <textarea {...control} dir="auto" rows={3} />
      ))}
    </>
  );
}
