import {
  type ActiveElement,
  BarController,
  BarElement,
  CategoryScale,
  type ChartConfiguration,
  type ChartEvent,
  Chart as ChartJs,
  Legend,
  LineController,
  LineElement,
  LinearScale,
  PointElement,
  Tooltip,
} from "chart.js";
import { type Column, type Table, type TableCell, canDrillDown, formatCell } from "enact-client";
import type { ChartProps } from "enact-client/copilot";
import { type ReactNode, useEffect, useRef, useSyncExternalStore } from "react";

ChartJs.register(
  BarController,
  BarElement,
  CategoryScale,
  Legend,
  LineController,
  LineElement,
  LinearScale,
  PointElement,
  Tooltip,
);
ChartJs.defaults.font = { ...ChartJs.defaults.font, family: getComputedStyle(document.body).fontFamily, size: 11 };

const DARK = matchMedia("(prefers-color-scheme: dark)");
const PALETTES = {
  light: { text: "#5d6373", grid: "#e8e9ef", series: ["#5b62e3", "#12a594", "#e5932b", "#d6518a"] },
  dark: { text: "#9ea4b5", grid: "#2a2d39", series: ["#8d93ff", "#2fc4b2", "#f2b05c", "#f07fb0"] },
};

/**
 * Draws the bar or line chart that suits a table's shape. The table's rows are shown beside the
 * chart, for users who cannot see it. A click on a bar or a point opens the rows behind it, which a
 * keyboard does through the table's cells.
 */
export default function Chart({ table, onDrillDown }: ChartProps): ReactNode {
  const canvas = useRef<HTMLCanvasElement>(null);
  const isDark = useSyncExternalStore(onSchemeChange, () => DARK.matches);
  useEffect(() => {
    const chart = new ChartJs(canvas.current!, configure({ table, onDrillDown }, PALETTES[isDark ? "dark" : "light"]));
    return () => chart.destroy();
  }, [table, onDrillDown, isDark]);
  return <canvas ref={canvas} role="img" aria-label={`A ${table.chart.type} chart of the rows below`} />;
}

function onSchemeChange(notify: () => void): () => void {
  DARK.addEventListener("change", notify);
  return () => DARK.removeEventListener("change", notify);
}

function configure(
  { table, onDrillDown }: ChartProps,
  { text, grid, series }: typeof PALETTES.light,
): ChartConfiguration<"bar" | "line"> {
  const { chart, columns, other = [] } = table;
  const rows = [...table.rows, ...other];
  const isOther = (index: number): boolean => index >= table.rows.length;
  const x = columns.find(({ key }) => key === chart.x);
  const ys = seriesOf(table);
  // All the series in a chart have the same unit, so the first one can format every value.
  const inUnits = (value: unknown): string => formatCell(value, ys[0] as Column);
  return {
    type: chart.type === "line" ? "line" : "bar",
    data: {
      labels: rows.map((row, index) => (isOther(index) ? "Other" : (x && formatCell(row[x.key], x)) || "None")),
      datasets: ys.map(({ key, label }, place) => ({
        label,
        data: rows.map((row) => row[key] as number | null),
        borderColor: series[place % series.length],
        // The bar for all remaining groups is hollow, so that it differs from a group named "Other".
        backgroundColor: rows.map((_, index) => (isOther(index) ? "transparent" : series[place % series.length])),
        borderRadius: 4,
        maxBarThickness: 28,
        borderWidth: chart.type === "line" ? 2 : rows.map((_, index) => (isOther(index) ? 1.5 : 0)),
        pointRadius: rows.length > 20 ? 0 : 2,
        cubicInterpolationMode: "monotone",
      })),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      onClick: (event, _, drawn) => {
        const cell = cellAt(event, drawn, table);
        if (cell) onDrillDown?.(cell);
      },
      onHover: (event, _, drawn) => {
        drawn.canvas.style.cursor = onDrillDown && cellAt(event, drawn, table) ? "pointer" : "";
      },
      scales: {
        x: {
          grid: { display: false },
          border: { color: grid },
          ticks: { color: text, ...(chart.type === "line" && { maxRotation: 0, maxTicksLimit: 4 }) },
        },
        y: {
          beginAtZero: true,
          grid: { color: grid },
          border: { display: false },
          ticks: { color: text, maxTicksLimit: 5, callback: inUnits },
        },
      },
      plugins: {
        legend: { display: ys.length > 1, align: "end", labels: { color: text, boxWidth: 8, boxHeight: 8 } },
        tooltip: { callbacks: { label: ({ dataset, raw }) => `${dataset.label}: ${inUnits(raw)}` } },
      },
    },
  };
}

function seriesOf({ chart, columns }: Table): Column[] {
  return columns.filter(({ key }) => chart.y.includes(key));
}

/**
 * Returns the cell that the pointer is at, if it can be opened. The pointer need not be exactly on a
 * bar or a point, because a short bar or a point is too small for a finger.
 */
function cellAt({ native, x, y }: ChartEvent, drawn: ChartJs, table: Table): TableCell | undefined {
  if (!native || x === null || y === null) return undefined;

  // These are the bars or the points of one row, which the tooltip also shows.
  const candidates = drawn.getElementsAtEventForMode(native, "index", { intersect: false }, false);
  const distanceTo = ({ element }: ActiveElement): number =>
    Math.abs(table.chart.type === "line" ? element.y - y : element.x - x);
  const [nearest] = candidates.toSorted((a, b) => distanceTo(a) - distanceTo(b));
  const column = nearest && seriesOf(table)[nearest.datasetIndex];
  if (!column) return undefined;

  const cell = { row: nearest.index, column: column.key };
  return canDrillDown(table, cell) ? cell : undefined;
}
