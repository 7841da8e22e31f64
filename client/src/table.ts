// The types of a table, and the functions that format and refresh one.

import { type Connection, requestJson } from "./request.ts";
import { uri } from "./uri.ts";

/** Describes one column of a {@link Table}. */
export interface Column {
  key: string;
  label: string;
  /** The type of the column's values. A newer server may send types that are not listed here. */
  type: "text" | "integer" | "number" | "money" | "percent" | "date" | "datetime" | "boolean" | (string & {});
  description?: string | null;
  currency?: string | null;
}

/** The output of a dataset, or of an action that returns a table. */
export interface Table {
  columns: readonly Column[];
  rows: readonly Readonly<Record<string, unknown>>[];
  /** Whether the server left out further rows. */
  truncated: boolean;
  /** The chart that suits the table's shape. `x` and `y` contain the keys of columns. */
  chart: { type: "metric" | "line" | "bar" | "none" | (string & {}); x?: string | null; y: readonly string[] };
  caption?: string | null;
}

/**
 * Formats a cell for `locale`, which is the browser's locale by default. `null` becomes an empty
 * string, and an unknown column type or an unexpected value is shown as plain text.
 */
export function formatCell(value: unknown, { type, currency }: Column, locale?: Intl.LocalesArgument): string {
  if (type === "boolean" && typeof value === "boolean") return value ? "✓" : "✗";
  if (typeof value === "number") {
    if (type === "integer") return value.toLocaleString(locale);
    if (type === "number")
      return value.toLocaleString(locale, Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : {});
    if (type === "percent") return value.toLocaleString(locale, { style: "percent", maximumFractionDigits: 1 });
    if (type === "money") {
      const isKnown = currency && /^[a-z]{3}$/i.test(currency);
      return value.toLocaleString(locale, isKnown ? { style: "currency", currency } : { minimumFractionDigits: 2 });
    }
  }
  if (typeof value === "string" && !Number.isNaN(Date.parse(value))) {
    // `Date` parses a date as midnight UTC, which is still the previous day in time zones west of
    // UTC.
    if (type === "date") return new Date(value).toLocaleDateString(locale, { dateStyle: "medium", timeZone: "UTC" });
    if (type === "datetime") return new Date(value).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" });
  }
  return asText(value);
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
