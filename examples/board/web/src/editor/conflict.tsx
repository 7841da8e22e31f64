import { type ReactNode, useId } from "react";

import type { Team } from "../session.ts";
import { describe } from "./describe.ts";
import { type Field, LABELS } from "./edits.ts";

interface Props {
  team: Team;
  field: Field;
  /** The value that someone else has saved, or that an undo has restored. */
  theirs: string;
  onResolve: (field: Field, keepsOwn: boolean) => void;
}

/** Shows what has been saved in a field that the user is editing, and asks which to keep. */
export function Conflict({ team, field, theirs, onResolve }: Props): ReactNode {
  const id = useId();
  return (
    <div className="conflict">
      <p id={id}>While you were editing, “{LABELS[field]}” was changed to:</p>
      <blockquote dir="auto">{describe(team, field, theirs)}</blockquote>
      <button type="button" aria-describedby={id} onClick={() => onResolve(field, true)}>
        Keep mine
      </button>
      <button type="button" aria-describedby={id} onClick={() => onResolve(field, false)}>
        Use theirs
      </button>
    </div>
  );
}
