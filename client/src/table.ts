// The types of a table, and the function that refreshes one.

import { type Connection, requestJson } from "./request.ts";
import { uri } from "./uri.ts";

/** Describes one column of a {@link Table}. */
export interface Column {
  key: string;
  label: string;
  /**
   * The type of the column's values. A `duration` is a number of seconds. A newer server may send
   * types that are not listed here.
   */
  type:
    "text" | "integer" | "number" | "money" | "percent" | "duration" | "date" | "datetime" | "boolean" | (string & {});
  description?: string | null;
  currency?: string | null;
  /** The length of a dataset's time buckets. Each value of this column is the start of a bucket. */
  grain?: "hour" | "day" | "week" | "month" | "quarter" | "year" | (string & {}) | null;
  /** This is `true` if a numeric column holds the values of a dimension, and not those of a measure. */
  dimension?: boolean;
}

/** The values of one row, by the keys of their columns. */
export type TableRow = Readonly<Record<string, unknown>>;

/** The output of a dataset, or of an action that returns a table. */
export interface Table {
  columns: readonly Column[];
  rows: readonly TableRow[];
  /** Whether the server left out further rows. */
  truncated: boolean;
  /** The chart that suits the table's shape. `x` and `y` contain the keys of columns. */
  chart: { type: "metric" | "line" | "bar" | "none" | (string & {}); x?: string | null; y: readonly string[] };
  caption?: string | null;
  /**
   * The figures for all the groups that are not in `rows`: one row, or one for each time bucket. Their
   * other dimensions are null.
   */
  other?: readonly TableRow[];
  /** The figures for all groups together. Its dimensions are null. */
  totals?: TableRow | null;
  /** The `cursor` that asks for the next page. It is null on the last page. */
  next_cursor?: string | null;
  /**
   * The filters whose text no row has. Show each `message` as plain text, because the figures would
   * otherwise pass for a true zero.
   */
  unmatched?: readonly { dimension: string; value: string; similar: readonly string[]; message: string }[];
  /** Says how to ask for the rows behind a cell, which `drillDown` does. */
  drill_down?: {
    query: Readonly<Record<string, unknown>>;
    /** The keys of the columns whose values identify a row. */
    row: readonly string[];
    /** The keys of the columns whose cells can be opened. */
    columns: readonly string[];
  } | null;
}

/** Returns whether a column's values say which group a row is about, instead of measuring that group. */
export function isDimension({ type, dimension }: Column): boolean {
  return dimension === true || !["integer", "number", "money", "percent", "duration"].includes(type);
}

/**
 * Runs the call that produced a copilot's table again, and resolves to the current table.
 *
 * @param actions The path under which the actions are served, such as `/teams/acme/actions`.
 * @param ref The `ref` of the table's item, from {@link readMessages}.
 */
export function refreshTable(actions: string, ref: string, connection: Connection = {}): Promise<Table> {
  return requestJson(actions + uri("/_views/{ref}", { ref }), { ...connection, method: "POST" });
}

/** Returns a string unchanged, `null` and `undefined` as an empty string, and the rest as JSON. */
export function asText(value: unknown): string {
  return typeof value === "string" ? value : value === null || value === undefined ? "" : JSON.stringify(value);
}
