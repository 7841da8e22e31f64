// Tables as a dataset returns them.

import type { Table } from "enact-client";

export const BY_PROJECT = {
  columns: [
    { key: "project", label: "Project", type: "text" },
    { key: "tasks", label: "Tasks", type: "integer" },
    { key: "tasks_change", label: "Change", type: "percent" },
  ],
  rows: [
    { project: "Other", tasks: 40, tasks_change: 0.5 },
    { project: null, tasks: 7, tasks_change: null },
  ],
  other: [{ project: null, tasks: 18, tasks_change: 0.1 }],
  totals: { project: null, tasks: 65, tasks_change: 0.25 },
  truncated: false,
  chart: { type: "bar", x: "project", y: ["tasks"] },
  drill_down: { query: { measures: ["tasks"], by: ["project"] }, row: ["project"], columns: ["tasks"] },
} satisfies Table;

/** Returns one page of the rows behind a cell. */
export function listOf(titles: string[], more: Partial<Table> = {}): Table {
  return {
    columns: [{ key: "title", label: "Title", type: "text" }],
    rows: titles.map((title) => ({ title })),
    truncated: false,
    chart: { type: "none", y: [] },
    ...more,
  };
}
