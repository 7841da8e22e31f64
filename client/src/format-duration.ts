// Formats a length of time.

/** The units with their lengths in seconds, from the largest to the smallest. */
const UNITS = [
  { unit: "day", length: 86_400 },
  { unit: "hour", length: 3600 },
  { unit: "minute", length: 60 },
  { unit: "second", length: 1 },
];

/**
 * Formats a number of seconds with its two largest units, such as `2d 3h`. The second unit is left
 * out if it is zero. A duration of less than a minute keeps its tenths of a second.
 */
export function formatDuration(seconds: number, locale: Intl.LocalesArgument): string {
  const inUnit = (amount: number, unit: string): string =>
    amount.toLocaleString(locale, { style: "unit", unit, unitDisplay: "narrow", signDisplay: "negative" });

  const sign = Math.sign(seconds);
  const toTheTenth = Math.round(Math.abs(seconds) * 10) / 10;
  if (toTheTenth < 60) return inUnit(sign * toTheTenth, "second");

  const whole = Math.round(Math.abs(seconds));
  const [large, small] = UNITS.filter(({ length }) => length <= whole);
  if (!large || !small) return String(seconds);

  const first = inUnit(sign * Math.floor(whole / large.length), large.unit);
  const rest = Math.floor((whole % large.length) / small.length);
  return rest === 0 ? first : `${first} ${inUnit(rest, small.unit)}`;
}
