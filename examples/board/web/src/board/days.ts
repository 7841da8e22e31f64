// Formats and compares days, which are written like 2026-01-31.

import { useEffect, useState } from "react";

const MINUTE = 60_000;
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });

/** Formats a day for the user's locale, with its year. */
export function formatDay(day: string): string {
  const date = new Date(day);
  return Number.isNaN(date.getTime()) ? day : DAY.format(date);
}

/** Returns the current day in a time zone, and follows it past midnight. */
export function useToday(timeZone: string): string {
  const [now, setNow] = useState(() => new Date());
  useEffect(() => {
    const timer = setInterval(() => setNow(new Date()), MINUTE);
    return () => clearInterval(timer);
  }, []);

  return dayIn(timeZone, now);
}

function dayIn(timeZone: string, time: Date): string {
  try {
    const format = new Intl.DateTimeFormat("en", { timeZone, year: "numeric", month: "2-digit", day: "2-digit" });
    const { year, month, day } = Object.fromEntries(format.formatToParts(time).map((part) => [part.type, part.value]));
    return `${year}-${month}-${day}`;
  } catch {
    // The browser does not know the zone, so the day in UTC is the best guess.
    return time.toISOString().slice(0, "2026-01-31".length);
  }
}
