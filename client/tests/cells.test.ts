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

test("an unknown type, or a value of the wrong one, is text", () => {
  const cells = [shown("duration", 1234), shown("point", { x: 1 }), shown("date", "soon"), shown("integer", null)];
  assert.deepEqual(cells, ["1234", '{"x":1}', "soon", ""]);
});
