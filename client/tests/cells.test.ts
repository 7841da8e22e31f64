import assert from "node:assert/strict";
import { test } from "node:test";

import { formatCell } from "enact-client";

process.env.TZ = "America/Los_Angeles";

function shown(type: string, value: unknown, currency: string | null = null): string {
  return formatCell(value, { key: "a", label: "A", type, currency }, "de").replaceAll(/\s/g, " ");
}

test("cells follow the reader's conventions", () => {
  assert.equal(shown("integer", 1234), "1.234");
  assert.equal(shown("number", 0.00004), "0,00004");
  assert.equal(shown("percent", 0.255), "25,5 %");
  assert.equal(shown("money", 1234.5, "EUR"), "1.234,50 €");
  assert.equal(shown("money", 1234.5, "not a currency"), "1.234,50");
  assert.equal(shown("boolean", false), "✗");
});

test("a time is in the reader's zone, and a day is in none", () => {
  assert.equal(shown("datetime", "2026-01-31T00:00:00Z"), "30.01.2026, 16:00");
  assert.equal(shown("date", "2026-01-31"), "31.01.2026");
});

function duration(seconds: number, locale = "en"): string {
  return formatCell(seconds, { key: "a", label: "A", type: "duration" }, locale).replaceAll(/\s/g, " ");
}

function bucket(grain: string, value: string, locale = "en"): string {
  const type = grain === "hour" ? "datetime" : "date";
  return formatCell(value, { key: "a", label: "A", type, grain }, locale).replaceAll(/\s/g, " ");
}

test("a duration has its two largest units, in the reader's language", () => {
  assert.equal(duration(2 * 86_400 + 3 * 3600 + 59 * 60), "2d 3h");
  assert.equal(duration(312), "5m 12s");
  assert.equal(duration(86_400 + 300), "1d");
  assert.equal(duration(0), "0s");
  assert.equal(duration(2 * 86_400 + 3 * 3600, "fr"), "2j 3h");
});

test("a duration may be negative or fractional", () => {
  assert.equal(duration(-312), "-5m 12s");
  assert.equal(duration(0.44), "0.4s");
  assert.equal(duration(-0.01), "0s");
  assert.equal(duration(59.96), "1m");
  assert.equal(duration(3599.5), "1h");
});

test("a time bucket is named after its grain", () => {
  assert.equal(bucket("day", "2026-02-01"), "Feb 1, 2026");
  assert.equal(bucket("week", "2026-02-02"), "Feb 2, 2026");
  assert.equal(bucket("month", "2026-02-01"), "Feb 2026");
  assert.equal(bucket("quarter", "2026-10-01"), "Q4 2026");
  assert.equal(bucket("year", "2026-01-01"), "2026");
  assert.equal(bucket("decade", "2020-01-01"), "Jan 1, 2020");
});

test("a time bucket is named in the reader's language, but always in the Gregorian calendar", () => {
  assert.equal(bucket("month", "2026-02-01", "fr"), "févr. 2026");
  assert.match(bucket("quarter", "2026-01-01", "fr"), /^janv\. ?– ?mars 2026$/);
  assert.equal(bucket("month", "2026-02-01", "en-u-ca-persian"), "Feb 2026");
});

test("an hour reads as it is written, whatever the reader's zone", () => {
  assert.equal(bucket("hour", "2026-02-01T09:00:00+01:00", "de"), "01.02.2026, 09:00");
  assert.equal(bucket("hour", "2026-02-01T23:00:00-03:30", "de"), "01.02.2026, 23:00");
  assert.equal(bucket("hour", "2026-02-01T00:00:00Z", "de"), "01.02.2026, 00:00");
  // The reader's own clocks skip this hour.
  assert.equal(bucket("hour", "2026-03-08T02:00:00+01:00", "de"), "08.03.2026, 02:00");
});

test("an unknown type, or a value of the wrong one, is text", () => {
  const cells = [shown("distance", 1234), shown("point", { x: 1 }), shown("date", "soon"), shown("integer", null)];
  assert.deepEqual(cells, ["1234", '{"x":1}', "soon", ""]);
});
