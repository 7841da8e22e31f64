import type { ListTasksOutput } from "../actions.ts";

export type Task = ListTasksOutput["tasks"][number];
export type Status = Task["status"];

/** The statuses in the order of the board's columns, from left to right. */
export const STATUSES: Status[] = ["todo", "doing", "done"];
export const STATUS_NAMES: Record<Status, string> = { todo: "To do", doing: "Doing", done: "Done" };
