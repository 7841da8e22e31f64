// Says which figure a cell holds, for a reader who cannot see its row and its column.

import { type TableCell, rowOf } from "../drill-down.ts";
import { formatCell } from "../format-cell.ts";
import type { Table } from "../table.ts";
import type { TableNotes } from "./table-notes.ts";

/** What stands between the parts of a description. A comma would not do, because dates contain one. */
export const SEPARATOR = " · ";

/** Returns the parts of a cell's description, such as `["Tasks", "Project: Website"]`. */
export function describeCell(table: Table, cell: TableCell, notes: TableNotes, locale: Intl.LocalesArgument): string[] {
  const measure = table.columns.find(({ key }) => key === cell.column)?.label ?? cell.column;
  if (cell.row === "totals") return [measure, notes.totals];

  const row = rowOf(table, cell);
  const group = table.columns
    .filter(({ key }) => table.drill_down?.row.includes(key))
    .map((column) => `${column.label}: ${formatCell(row?.[column.key], column, locale) || notes.noValue}`);
  return [measure, ...group];
}
