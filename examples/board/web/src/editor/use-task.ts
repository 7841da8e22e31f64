import { useQuery } from "@tanstack/react-query";
import { actionQuery } from "enact-client/query";

import { type AttachedFile, type Task, taskDetails } from "../actions.ts";
import { type Team, hasStatus, inTeam } from "../session.ts";
import { EMPTY, FIELDS, type Field, type Values, valuesOf } from "./edits.ts";

/** The properties of a dialog that shows an existing task. */
export interface TaskProps {
  team: Team;
  id: number;
  /** The task as its card shows it, unless the dialog was opened from the URL. */
  card: Task | undefined;
  onClose: () => void;
}

interface SavedTask {
  saved: Values;
  /** The fields whose values in `saved` are not known yet. */
  loading: Field[];
  attachments: AttachedFile[];
  error: Error | null;
  refresh: () => void;
}

export const GONE = new Error("This task does not exist. Someone may have deleted it.");

/** Loads a task, and follows changes to it. Until it arrives, the card supplies most of its fields. */
export function useTask(team: Team, id: number, card: Task | undefined): SavedTask {
  const { data, error, refetch } = useQuery({
    ...actionQuery(taskDetails, { task: id }, { ...inTeam(team), touches: ["tasks"] }),
    // A version from an earlier visit to the dialog would be older than the card.
    gcTime: 0,
  });
  const state = {
    attachments: data?.attachments ?? [],
    error: hasStatus(error, 404) ? GONE : error,
    refresh: () => void refetch(),
  };

  if (data) return { ...state, saved: valuesOf(data.task, data.notes), loading: [] };
  if (card) return { ...state, saved: valuesOf(card, null), loading: ["notes"] };
  return { ...state, saved: EMPTY, loading: FIELDS };
}
