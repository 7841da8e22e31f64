import type { ListTasksOutput } from "../actions.ts";

export type Task = ListTasksOutput["tasks"][number];
export type Status = Task["status"];

/** From left to right. */
export const STATUSES: Status[] = ["todo", "doing", "done"];
export const STATUS_NAMES: Record<Status, string> = { todo: "To do", doing: "Doing", done: "Done" };
