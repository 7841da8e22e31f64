// The Undo buttons that the copilot's panel shows below a status row and below a reply.

import type { Message, Row } from "enact-client";
import { type ReactNode, createContext, use } from "react";

import type { Team } from "../session.ts";
import { UndoButton } from "../undo/undo-button.tsx";

/** The team whose copilot the panel shows. */
export const TeamContext = createContext<Team | undefined>(undefined);

export function UndoRow({ row }: { row: Row }): ReactNode {
  const team = use(TeamContext);
  if (!team || team.role === "viewer" || row.entry === undefined || isExternal(row)) return null;

  const subject = row.subject ? `${row.label} ${row.subject}` : row.label;
  return <UndoButton team={team} target={{ entry: row.entry }} subject={subject} />;
}

export function UndoReply({ message }: { message: Message }): ReactNode {
  const team = use(TeamContext);
  const rows = message.items.flatMap((item) => (item.type === "row" ? item.row : []));
  const changes = rows.filter((row) => row.entry !== undefined);
  if (!team || team.role === "viewer" || changes.length < 2) return null;

  // A turn is undone completely or not at all, so one External call rules it out.
  if (changes.some(isExternal)) return null;

  return (
    <UndoButton
      team={team}
      target={{ turn: message.id, entries: changes.flatMap((row) => row.entry ?? []) }}
      label="Undo all"
      doneLabel="All undone"
      subject={`the ${changes.length} changes in this reply`}
    />
  );
}

/** Returns whether a call had an effect outside the database, such as an email, which nothing takes back. */
function isExternal(row: Row): boolean {
  return row.effect === "external";
}
