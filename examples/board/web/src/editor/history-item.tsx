import { ArrowRight, Sparkles } from "lucide-react";
import type { ReactNode } from "react";

import { type TaskChange, deleteTask, moveTasks, undoChange, undoTurn } from "../actions.ts";
import type { Team } from "../session.ts";
import { UndoButton } from "../undo/undo-button.tsx";
import { describe } from "./describe.ts";
import { differencesOf } from "./differences.ts";
import { LABELS } from "./edits.ts";

interface Props {
  team: Team;
  change: TaskChange;
}

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Shows who made one change to a task, when, and what it changed. */
export function HistoryItem({ team, change }: Props): ReactNode {
  const user = change.user ?? "Someone";
  const deed = describeDeed(change);
  const time = TIME.format(new Date(change.at));

  return (
    <li>
      <p>
        <bdi className="who">{user}</bdi> {deed}{" "}
        {change.model_driven && (
          <span className="chip" data-hue="0">
            <Sparkles /> By an AI model
          </span>
        )}
        <time className="quiet" dateTime={change.at}>
          {time}
        </time>
      </p>
      {change.after && <Differences team={team} change={change} />}
      {mayUndo(team, change) && (
        <UndoButton
          team={team}
          target={{ entry: change.entry }}
          label={undoLabelOf(change)}
          wasUndone={change.undone}
          subject={`${user} ${deed}, ${time}`}
        />
      )}
    </li>
  );
}

function Differences({ team, change }: Props): ReactNode {
  const differences = differencesOf(change);
  if (differences.length === 0) return null;

  return (
    <ul>
      {differences.map(({ field, from, to }) => (
        <li key={field}>
          <span className="quiet">{LABELS[field]}</span>
          <span>
            {change.before && (
              <>
                <bdi className="earlier">{describe(team, field, from)}</bdi>{" "}
                <ArrowRight role="img" aria-label="changed to" />{" "}
              </>
            )}
            <bdi>{describe(team, field, to)}</bdi>
          </span>
        </li>
      ))}
    </ul>
  );
}

function describeDeed({ action, before, after }: TaskChange): string {
  const isUndo = action === undoChange.name || action === undoTurn.name;

  if (!before) return isUndo ? "restored the task" : "added the task";
  if (!after) return isUndo ? "removed the task with an undo" : "deleted the task";
  if (action === moveTasks.name) return "moved the task with its column";
  return isUndo ? "undid a change" : "edited the task";
}

/** An undo takes back a whole call, so the label says if that does more than restore these fields. */
function undoLabelOf({ action, before }: TaskChange): string {
  if (!before) return "Undo and remove the task";
  return action === moveTasks.name ? "Undo for all moved tasks" : "Undo";
}

/** The server lets a user undo only an action that they may run themselves. */
function mayUndo({ role }: Team, { action }: TaskChange): boolean {
  return action === deleteTask.name ? role === "owner" : role !== "viewer";
}
