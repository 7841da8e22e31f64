// Draws a table and its chart, for the MCP Apps view and the development console. The table's
// contents are always inserted as text, never as HTML.

/**
 * @typedef {string | number | boolean | null | undefined} Cell
 * @typedef {{ key: string, label: string, type: string, currency?: string }} Column
 * @typedef {{ type: string, x: string | null, y: string[] }} Chart
 * @typedef {{ columns: Column[], rows: Record<string, Cell>[], truncated: boolean, chart: Chart, caption: string | null }} Table
 * @typedef {{ locale?: string, timeZone?: string, width: number }} Setting
 * @typedef {(column: Column, cell: Cell, brief?: boolean) => string} Format
 * @typedef {{ rows: Table["rows"], x: Column, series: Column[], format: Format, width: number }} Plot
 */

const NUMERIC = new Set(["integer", "number", "money", "percent"]);
const SHAPES = new Set(["svg", "g", "line", "polyline", "rect", "circle", "text", "title"]);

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

/** @type {(setting: Setting) => Format} */
function formatter({ locale, timeZone }) {
  return ({ type, currency }, cell, brief = false) => {
    if (cell === null || cell === undefined) return "\u2013";
    if (typeof cell === "boolean") return cell ? "\u2713" : "\u2717";
    try {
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
function scale({ rows, series }) {
  const values = rows.flatMap((row) => series.map(({ key }) => Number(row[key] ?? 0)));
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = (most - least || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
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
  /** @type {(row: Record<string, Cell> | undefined) => number} */
  function timeOf(row) {
    return new Date(String(row?.[x.key])).getTime();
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
  const { rows, x, series, format, width } = plot;
  const [{ ticks, share }, left, right, band] = [scale(plot), 120, width - 24, 14 * series.length + 10];
  const height = band * rows.length;
  /** @type {(value: number) => number} */
  const across = (value) => left + (right - left) * share(value);
  const grid = ticks.flatMap((tick) => [
    element("line", { x1: across(tick), x2: across(tick), y1: 0, y2: height }),
    element("text", { x: across(tick), y: height + 16, "text-anchor": "middle" }, format(series[0] ?? x, tick, true)),
  ]);
  const drawn = rows.flatMap((row, at) => {
    const letters = Array.from(new Intl.Segmenter().segment(format(x, row[x.key])), (it) => it.segment);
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
    return [element("text", { x: left - 8, y: band * (at + 0.5) + 4, "text-anchor": "end" }, name), ...each];
  });
  return element("svg", { viewBox: `0 0 ${width} ${height + 20}` }, ...grid, ...drawn);
}

/** @type {(table: Table, format: Format, width: number) => Element[]} */
function chartOf({ columns, rows, chart, caption }, format, width) {
  if (chart.type === "metric") {
    const metric = (/** @type {Column} */ it) =>
      element("div", {}, element("dt", {}, isolated(it.label)), element("dd", {}, format(it, rows[0]?.[it.key])));
    return [element("dl", { class: "metrics" }, ...columns.map(metric))];
  }
  const x = columns.find(({ key }) => key === chart.x);
  const series = columns.filter(({ key }) => chart.y.includes(key));
  const draw = chart.type === "line" ? lines : chart.type === "bar" ? bars : undefined;
  if (!x || !draw) return [];
  const picture = draw({ rows, x, series, format, width });
  picture.setAttribute("role", "img");
  picture.setAttribute("aria-label", caption ?? series.map(({ label }) => label).join(", "));
  const legend = series.map(({ label }, index) => element("li", colour(index), isolated(label)));
  return [picture, element("ul", { class: "legend" }, ...legend)];
}

/** @type {(table: Table, setting: Setting) => Element} */
// oxlint-disable-next-line no-unused-vars -- the script that follows this one calls it
function drawTable(table, setting) {
  const { columns, rows, caption, truncated } = table;
  const format = formatter(setting);
  /** @type {(name: string, text: (column: Column) => string) => Element} */
  const line = (name, text) =>
    element(
      "tr",
      {},
      ...columns.map((it) => element(name, { class: NUMERIC.has(it.type) ? "number" : "" }, isolated(text(it)))),
    );
  const head = element(
    "thead",
    {},
    line("th", (it) => it.label),
  );
  const body = element("tbody", {}, ...rows.map((row) => line("td", (it) => format(it, row[it.key]))));
  return element(
    "figure",
    { class: "enact-table" },
    ...(caption ? [element("figcaption", {}, isolated(caption))] : []),
    ...chartOf(table, format, Math.max(280, setting.width)),
    ...(table.chart.type === "metric"
      ? []
      : [element("div", { class: "rows", tabindex: 0 }, element("table", {}, head, body))]),
    ...(truncated ? [element("p", { class: "note" }, `Only the first ${rows.length} rows are shown.`)] : []),
  );
}
