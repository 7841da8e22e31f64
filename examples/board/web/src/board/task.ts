import type { Status } from "../actions.ts";

/** The statuses in the order of the board's columns, from left to right. */
export const STATUSES: Status[] = ["todo", "doing", "done"];
export const STATUS_NAMES: Record<Status, string> = { todo: "To do", doing: "Doing", done: "Done" };
