// Names one of a dataset's time buckets.

/**
 * Names the bucket that starts at `value`, such as `Feb 2026` for a month. The name does not depend on
 * the reader's time zone or calendar, because the bucket's bounds do not.
 */
export function formatBucket(value: string, grain: string, locale: Intl.LocalesArgument): string {
  // An hour's offset is dropped, so that the hour reads as it does on a clock in the dataset's zone.
  const start = new Date(value.replace(/[+-]\d\d:\d\d$/, "Z"));
  const formatWith = (options: Intl.DateTimeFormatOptions): Intl.DateTimeFormat =>
    new Intl.DateTimeFormat(locale, { ...options, calendar: "gregory", timeZone: "UTC" });

  if (grain === "hour") return formatWith({ dateStyle: "medium", timeStyle: "short" }).format(start);
  if (grain === "year") return formatWith({ year: "numeric" }).format(start);
  if (grain !== "month" && grain !== "quarter") return formatWith({ dateStyle: "medium" }).format(start);

  const months = formatWith({ year: "numeric", month: "short" });
  if (grain === "month") return months.format(start);

  // `Intl` has no names for quarters, so languages other than English get the range of months.
  const [year, month] = [start.getUTCFullYear(), start.getUTCMonth()];
  const isEnglish = /^en\b/.test(months.resolvedOptions().locale);
  return isEnglish ? `Q${Math.floor(month / 3) + 1} ${year}` : months.formatRange(start, Date.UTC(year, month + 2));
}
