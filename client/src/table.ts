import { type Connection, requestJson } from "./request.ts";
import { uri } from "./uri.ts";

export interface Column {
  key: string;
  label: string;
  /** A newer server may send others. */
  type: "text" | "integer" | "number" | "money" | "percent" | "date" | "datetime" | "boolean" | (string & {});
  description?: string | null;
  currency?: string | null;
}

/** What a table action or a dataset answers. */
export interface Table {
  columns: readonly Column[];
  rows: readonly Readonly<Record<string, unknown>>[];
  /** There were more rows than these. */
  truncated: boolean;
  /** What the table's shape suggests. `x` and `y` are keys of columns. */
  chart: { type: "metric" | "line" | "bar" | "none" | (string & {}); x?: string | null; y: readonly string[] };
  caption?: string | null;
}

/** A cell in the reader's own conventions. Null is blank, and a type or a value that is not understood is plain text. */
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
    // A day is read as midnight UTC, which is the day before in half the world.
    if (type === "date") return new Date(value).toLocaleDateString(locale, { dateStyle: "medium", timeZone: "UTC" });
    if (type === "datetime") return new Date(value).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" });
  }
  return asText(value);
}

/** Makes the call behind a copilot's table again. `actions` is where the actions are, as in `/teams/acme/actions`. */
export function refreshTable(actions: string, ref: string, connection: Connection = {}): Promise<Table> {
  return requestJson(actions + uri("/_views/{ref}", { ref }), { ...connection, method: "POST" });
}

export function asText(value: unknown): string {
  return typeof value === "string" ? value : value === null || value === undefined ? "" : JSON.stringify(value);
}
