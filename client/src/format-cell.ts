// Formats the value in a table's cell for a reader.

import { formatBucket } from "./format-bucket.ts";
import { formatDuration } from "./format-duration.ts";
import { type Column, asText } from "./table.ts";

/**
 * Formats a cell for `locale`, which is the browser's locale by default. `null` becomes an empty
 * string, and an unknown column type or an unexpected value is shown as plain text.
 *
 * A duration is shown with its two largest units, such as `2d 3h`. A column that has a `grain` names
 * its time buckets, such as `Feb 2026`.
 */
export function formatCell(value: unknown, { type, currency, grain }: Column, locale?: Intl.LocalesArgument): string {
  if (type === "boolean" && typeof value === "boolean") return value ? "✓" : "✗";
  if (typeof value === "number") {
    if (type === "integer") return value.toLocaleString(locale);
    if (type === "number")
      return value.toLocaleString(locale, Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : {});
    if (type === "percent") return value.toLocaleString(locale, { style: "percent", maximumFractionDigits: 1 });
    if (type === "duration") return formatDuration(value, locale);
    if (type === "money") {
      const isKnown = currency && /^[a-z]{3}$/i.test(currency);
      return value.toLocaleString(locale, isKnown ? { style: "currency", currency } : { minimumFractionDigits: 2 });
    }
  }
  if (typeof value === "string" && !Number.isNaN(Date.parse(value))) {
    if (grain) return formatBucket(value, grain, locale);

    // `Date` parses a date as midnight UTC, which is still the previous day in time zones west of
    // UTC.
    if (type === "date") return new Date(value).toLocaleDateString(locale, { dateStyle: "medium", timeZone: "UTC" });
    if (type === "datetime") return new Date(value).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" });
  }
  return asText(value);
}
