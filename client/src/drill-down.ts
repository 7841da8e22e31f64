// Asks a dataset for the rows behind one cell of its table.

import { type Connection, requestJson, withJson } from "./request.ts";
import type { Table, TableRow } from "./table.ts";
import { uri } from "./uri.ts";

/** Points at one cell of a {@link Table}. */
export interface TableCell {
  /** The row's index in the table's `rows`, or `"totals"` for its row of totals. */
  row: number | "totals";
  /** The column's key. */
  column: string;
}

interface Options extends Connection {
  /** The `next_cursor` of the previous page of rows. */
  cursor?: string | null | undefined;
  /** Stops waiting for the response, and rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

/** The server shortens longer text to this number of characters, the last of which is an ellipsis. */
const LONGEST_TEXT = 1000;

/** Returns whether {@link drillDown} can list the rows behind a cell. */
export function canDrillDown(table: Table, cell: TableCell): boolean {
  const row = rowOf(table, cell);
  if (!row || !table.drill_down?.columns.includes(cell.column)) return false;

  // Shortened text no longer identifies its group.
  return !table.drill_down.row.some((key) => isShortened(row[key]));
}

/**
 * Resolves to a table of the dataset's own rows behind a cell, 50 rows at a time. If that table has a
 * `next_cursor`, pass it as the `cursor` of another call for the same cell.
 *
 * ```ts
 * const rows = await drillDown("/teams/acme/actions", "task-stats", table, { row: 0, column: "tasks" });
 * ```
 *
 * @param actions The path under which the actions are served, such as `/teams/acme/actions`.
 * @param action The name of the action that returned `table`.
 * @throws TypeError if {@link canDrillDown} is false for the cell.
 * @throws {@link ActionError} if the call fails.
 */
export async function drillDown(
  actions: string,
  action: string,
  table: Table,
  cell: TableCell,
  { cursor, ...connection }: Options = {},
): Promise<Table> {
  if (!table.drill_down || !canDrillDown(table, cell)) {
    throw new TypeError(`${action} cannot list the rows behind this cell. Check it with canDrillDown first.`);
  }

  const values = table.drill_down.row.map((key) => rowOf(table, cell)?.[key] ?? null);
  const input = {
    ...table.drill_down.query,
    drill_down: { row: cell.row === "totals" ? undefined : values, column: cell.column },
    cursor: cursor ?? undefined,
  };
  return requestJson(actions + uri("/{action}", { action }), withJson(connection, input));
}

export function rowOf(table: Table, { row }: TableCell): TableRow | null | undefined {
  return row === "totals" ? table.totals : table.rows[row];
}

function isShortened(value: unknown): boolean {
  return typeof value === "string" && value.endsWith("…") && [...value].length === LONGEST_TEXT;
}
