import { callAction } from "enact-client";
import { useSubmit } from "enact-client/react";
import { Check, Undo2 } from "lucide-react";
import { type ReactNode, use } from "react";

import { type Undone, undoChange, undoTurn } from "../actions.ts";
import { Problem } from "../problem.tsx";
import { type Team, inTeam } from "../session.ts";
import { UndoneContext } from "./undone.tsx";

/** One journal entry, or one turn of the copilot with the entries of its calls. */
type Target = { entry: number } | { turn: string; entries: number[] };

interface Props {
  team: Team;
  target: Target;
  label?: string;
  doneLabel?: string;
  /** What the button undoes, which tells it from the other Undo buttons in a screen reader. */
  subject: string;
  /** Whether the server has said that the change is already undone. */
  wasUndone?: boolean;
}

/** Undoes a change, or shows why the server has refused to. */
export function UndoButton(props: Props): ReactNode {
  const { team, target, label = "Undo", doneLabel = "Undone", subject, wasUndone = false } = props;
  const undone = use(UndoneContext);
  const entries = "entry" in target ? [target.entry] : target.entries;
  const isUndone = wasUndone || entries.every((entry) => undone.entries.includes(entry));

  const name = "entry" in target ? `undo-change/${target.entry}` : `undo-turn/${target.turn}`;
  const undo = useSubmit<void, void>(`${team.slug}/${name}`, async (_, idempotencyKey) => {
    await sendUndo(team, target, idempotencyKey);
    undone.add(entries);
  });

  // The button stays on the page and is never `disabled`, because it would lose the focus.
  const text = isUndone ? doneLabel : label;
  return (
    <div className="undo">
      <button
        type="button"
        aria-label={`${text}: ${subject}`}
        aria-busy={undo.isPending}
        aria-disabled={isUndone}
        onClick={() => isUndone || void undo.submit()}
      >
        {isUndone ? <Check /> : <Undo2 />} {text}
      </button>
      {!isUndone && <Problem error={undo.error} />}
    </div>
  );
}

/** Both actions invalidate the tasks, so the board and an open editor refresh by themselves. */
function sendUndo(team: Team, target: Target, idempotencyKey: string): Promise<Undone> {
  const options = { ...inTeam(team), idempotencyKey };
  if ("entry" in target) return callAction(undoChange, { entry: target.entry }, options);
  return callAction(undoTurn, { turn: target.turn }, options);
}
