// Draws a table and its chart, for the MCP Apps view and the development console. The table's
// contents are always inserted as text, never as HTML.

/**
 * @typedef {string | number | boolean | null | undefined} Cell
 * @typedef {Record<string, Cell>} Row
 * @typedef {{ key: string, label: string, type: string, currency?: string, grain?: string, dimension?: boolean }} Column
 * @typedef {{ type: string, x: string | null, y: string[] }} Chart
 * @typedef {{ other?: Row[], totals?: Row | null, unmatched?: { message: string }[] }} DatasetParts
 * @typedef {{ columns: Column[], rows: Row[], truncated: boolean, chart: Chart, caption: string | null } & DatasetParts} Table
 * @typedef {{ locale?: string, timeZone?: string, width: number }} Setting
 * @typedef {(column: Column, cell: Cell, brief?: boolean) => string} Format
 * @typedef {{ rows: Row[], other: Row[], x: Column, series: Column[], format: Format, width: number }} Plot
 */

const NUMERIC = new Set(["integer", "number", "money", "percent", "duration"]);
const SHAPES = new Set(["svg", "g", "line", "polyline", "rect", "circle", "text", "title"]);

/** The units of a duration with their lengths in seconds, from the largest to the smallest. */
const UNITS = [
  { unit: "day", length: 86_400 },
  { unit: "hour", length: 3600 },
  { unit: "minute", length: 60 },
  { unit: "second", length: 1 },
];

/** @type {(name: string, attributes: Record<string, string | number>, ...children: (Node | string)[]) => Element} */
function element(name, attributes, ...children) {
  const made = SHAPES.has(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, String(value));
  made.append(...children);
  return made;
}

/** @type {(text: string) => Element} */
const isolated = (text) => element("bdi", {}, text);

/** @type {(index: number) => { style: string }} */
const colour = (index) => ({ style: `color: var(--series-${index % 4})` });

/** @type {(column: Column) => boolean} */
const isDimension = ({ type, dimension }) => dimension === true || !NUMERIC.has(type);

/**
 * Formats a number of seconds with its two largest units, such as `2d 3h`.
 * @type {(seconds: number, locale: string | undefined) => string}
 */
function formatDuration(seconds, locale) {
  /** @type {(amount: number, unit: string) => string} */
  const inUnit = (amount, unit) =>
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

/**
 * Returns the start of a time bucket as a time in UTC. An hour's offset is dropped, so that the hour
 * reads as it does on a clock in the dataset's time zone.
 * @type {(cell: Cell) => Date}
 */
const startOfBucket = (cell) => new Date(String(cell).replace(/[+-]\d\d:\d\d$/, "Z"));

/**
 * Names a time bucket, such as `Feb 2026`. Buckets follow the Gregorian calendar in every locale.
 * @type {(start: Date, grain: string, locale: string | undefined) => string}
 */
function formatBucket(start, grain, locale) {
  /** @type {(options: Intl.DateTimeFormatOptions) => Intl.DateTimeFormat} */
  const formatWith = (options) => new Intl.DateTimeFormat(locale, { ...options, calendar: "gregory", timeZone: "UTC" });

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

/** @type {(setting: Setting) => Format} */
function formatter({ locale, timeZone }) {
  return ({ type, currency, grain }, cell, brief = false) => {
    if (cell === null || cell === undefined) return "\u2013";
    if (typeof cell === "boolean") return cell ? "\u2713" : "\u2717";
    try {
      if (grain) return formatBucket(startOfBucket(cell), grain, locale);
      if (type === "duration") return formatDuration(Number(cell), locale);
      if (NUMERIC.has(type)) {
        const style = type === "percent" ? "percent" : currency ? "currency" : "decimal";
        const digits = currency && !brief ? {} : { maximumFractionDigits: type === "percent" ? 1 : 2 };
        return Number(cell).toLocaleString(locale, {
          style,
          currency,
          notation: brief ? "compact" : "standard",
          ...digits,
        });
      }
      if (type === "date") return new Date(cell).toLocaleDateString(locale, { dateStyle: "medium", timeZone: "UTC" });
      if (type === "datetime")
        return new Date(cell).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short", timeZone });
    } catch {
      // This browser does not support the host's locale or time zone, so the cell is shown as it is.
    }
    return String(cell);
  };
}

/**
 * Computes the value axis. `ticks` are round numbers whose range includes every value and zero.
 * `share` returns a value's position along the axis, from 0 to 1.
 * @type {(plot: Plot) => { ticks: number[], share: (value: number) => number }}
 */
function scale({ rows, other, series }) {
  const values = [...rows, ...other].flatMap((row) => series.map(({ key }) => Number(row[key] ?? 0)));
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = (most - least || 1) / 4;
  // The ticks of a duration are round numbers of days, hours or minutes.
  const unit = series[0]?.type === "duration" ? (UNITS.find(({ length }) => length <= rough)?.length ?? 1) : 1;
  const power = unit * 10 ** Math.floor(Math.log10(rough / unit));
  const round = power * ([1, 2, 5].find((it) => it * power >= rough) ?? 10);
  const step = series[0]?.type === "integer" ? Math.max(1, round) : round;
  const first = Math.floor(least / step);
  const count = Math.max(1, Math.ceil(most / step) - first);
  const ticks = Array.from({ length: count + 1 }, (_, index) => (first + index) * step);
  return { ticks, share: (value) => (value / step - first) / count };
}

/** @type {(plot: Plot) => Element} */
function lines(plot) {
  const { x, series, format, width } = plot;
  const rows = plot.rows.filter((row) => row[x.key]).toSorted((a, b) => timeOf(a) - timeOf(b));
  /** @type {(row: Row | undefined) => number} */
  function timeOf(row) {
    const time = x.grain ? startOfBucket(row?.[x.key]) : new Date(String(row?.[x.key]));
    return time.getTime();
  }
  const [{ ticks, share }, left, right, top, bottom] = [scale(plot), 56, width - 8, 8, 176];
  const [start, span] = [timeOf(rows[0]), timeOf(rows.at(-1)) - timeOf(rows[0])];
  const across = rows.map((row) => left + (right - left) * (span ? (timeOf(row) - start) / span : 0.5));
  /** @type {(value: number) => number} */
  const up = (value) => bottom - (bottom - top) * share(value);
  const grid = ticks.flatMap((tick) => [
    element("line", { x1: left, x2: right, y1: up(tick), y2: up(tick) }),
    element("text", { x: left - 8, y: up(tick) + 4, "text-anchor": "end" }, format(series[0] ?? x, tick, true)),
  ]);
  const ends = [
    element("text", { x: left, y: 196 }, format(x, rows[0]?.[x.key])),
    element("text", { x: right, y: 196, "text-anchor": "end" }, format(x, rows.at(-1)?.[x.key])),
  ];
  const drawn = series.map((column, index) => {
    /** @type {string[][]} The points of each unbroken part of the line. A missing value starts a new part. */
    const runs = [[]];
    const dots = rows.flatMap((row, at) => {
      const cell = row[column.key];
      if (cell === null || cell === undefined) {
        runs.push([]);
        return [];
      }
      const [cx, cy] = [across[at] ?? 0, up(Number(cell))];
      runs.at(-1)?.push(`${cx},${cy}`);
      const title = element("title", {}, `${format(x, row[x.key])}: ${format(column, cell)}`);
      return [element("circle", { cx, cy, r: rows.length > 60 ? 1 : 2.5 }, title)];
    });
    return element("g", colour(index), ...runs.map((run) => element("polyline", { points: run.join(" ") })), ...dots);
  });
  return element("svg", { viewBox: `0 0 ${width} 200` }, ...grid, ...ends, ...drawn);
}

/** @type {(plot: Plot) => Element} */
function bars(plot) {
  const { other, x, series, format, width } = plot;
  const rows = [...plot.rows, ...other];
  const [{ ticks, share }, left, right, band] = [scale(plot), 120, width - 24, 14 * series.length + 10];
  const height = band * rows.length;
  /** @type {(value: number) => number} */
  const across = (value) => left + (right - left) * share(value);
  const grid = ticks.flatMap((tick) => [
    element("line", { x1: across(tick), x2: across(tick), y1: 0, y2: height }),
    element("text", { x: across(tick), y: height + 16, "text-anchor": "middle" }, format(series[0] ?? x, tick, true)),
  ]);
  const drawn = rows.map((row, at) => {
    const isOther = other.includes(row);
    const label = isOther ? "Other" : format(x, row[x.key]);
    const letters = Array.from(new Intl.Segmenter().segment(label), (it) => it.segment);
    const name = letters.length > 14 ? `${letters.slice(0, 13).join("")}\u2026` : letters.join("");
    const each = series.map((column, index) => {
      const [zero, end] = [across(0), across(Number(row[column.key] ?? 0))];
      const box = {
        x: Math.min(zero, end),
        y: band * at + 5 + 14 * index,
        width: Math.abs(end - zero),
        height: 13,
        rx: 2,
      };
      return element("rect", { ...box, ...colour(index) }, element("title", {}, format(column, row[column.key])));
    });
    const text = element("text", { x: left - 8, y: band * (at + 0.5) + 4, "text-anchor": "end" }, name);
    return element("g", { class: isOther ? "other" : "" }, text, ...each);
  });
  return element("svg", { viewBox: `0 0 ${width} ${height + 20}` }, ...grid, ...drawn);
}

/** @type {(table: Table, format: Format, width: number) => Element[]} */
function chartOf({ columns, rows, other = [], chart, caption }, format, width) {
  if (chart.type === "metric") {
    const metric = (/** @type {Column} */ it) =>
      element("div", {}, element("dt", {}, isolated(it.label)), element("dd", {}, format(it, rows[0]?.[it.key])));
    return [element("dl", { class: "metrics" }, ...columns.map(metric))];
  }
  const x = columns.find(({ key }) => key === chart.x);
  const series = columns.filter(({ key }) => chart.y.includes(key));
  const draw = chart.type === "line" ? lines : chart.type === "bar" ? bars : undefined;
  if (!x || !draw) return [];
  const picture = draw({ rows, other, x, series, format, width });
  picture.setAttribute("role", "img");
  picture.setAttribute("aria-label", caption ?? series.map(({ label }) => label).join(", "));
  const legend = series.map(({ label }, index) => element("li", colour(index), isolated(label)));
  return [picture, element("ul", { class: "legend" }, ...legend)];
}

/** @type {(table: Table, format: Format) => Element} */
function rowsOf({ columns, rows, other = [], totals }, format) {
  /** @type {(name: string, column: Column, text: string) => Element} */
  const cell = (name, column, text) =>
    element(name, { class: NUMERIC.has(column.type) ? "number" : "" }, isolated(text));

  /** @type {(row: Row) => Element} */
  const groupRow = (row) => element("tr", {}, ...columns.map((it) => cell("td", it, format(it, row[it.key]))));

  /**
   * Draws a row that covers several groups. Its null dimensions stay blank, because a dash stands
   * for the group that has no value.
   * @type {(row: Row, kind: string, label: string, labelled: Column | undefined) => Element}
   */
  const summaryRow = (row, kind, label, labelled) => {
    const cells = columns.map((column) => {
      if (column === labelled) return element("th", { scope: "row" }, label);

      const value = row[column.key] ?? null;
      return cell("td", column, value === null && isDimension(column) ? "" : format(column, value));
    });
    return element("tr", { class: kind }, ...cells);
  };

  const firstGrouping = columns.find((column) => isDimension(column) && !column.grain);
  const otherRows = other.map((row) => summaryRow(row, "other", "Other", firstGrouping));
  const parts = [
    element("thead", {}, element("tr", {}, ...columns.map((it) => cell("th", it, it.label)))),
    element("tbody", {}, ...rows.map(groupRow), ...otherRows),
  ];
  if (totals) {
    const labelled = columns.slice(0, 1).find(isDimension);
    parts.push(element("tfoot", {}, summaryRow(totals, "totals", "Total", labelled)));
  }
  return element("div", { class: "rows", tabindex: 0 }, element("table", {}, ...parts));
}

/** @type {(table: Table, setting: Setting) => Element} */
// oxlint-disable-next-line no-unused-vars -- the script that follows this one calls it
function drawTable(table, setting) {
  const { rows, caption, truncated, unmatched = [] } = table;
  const format = formatter(setting);
  return element(
    "figure",
    { class: "enact-table" },
    ...(caption ? [element("figcaption", {}, isolated(caption))] : []),
    ...unmatched.map(({ message }) => element("p", { class: "unmatched", role: "note" }, isolated(message))),
    ...chartOf(table, format, Math.max(280, setting.width)),
    ...(table.chart.type === "metric" ? [] : [rowsOf(table, format)]),
    ...(truncated ? [element("p", { class: "note" }, `Only the first ${rows.length} rows are shown.`)] : []),
  );
}
