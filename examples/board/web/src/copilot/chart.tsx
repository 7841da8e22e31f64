import {
  BarController,
  BarElement,
  CategoryScale,
  type ChartConfiguration,
  Chart as ChartJs,
  Legend,
  LineController,
  LineElement,
  LinearScale,
  PointElement,
  Tooltip,
} from "chart.js";
import { type Column, type Table, formatCell } from "enact-client";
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
 * chart, for users who cannot see it.
 */
export default function Chart({ table }: { table: Table }): ReactNode {
  const canvas = useRef<HTMLCanvasElement>(null);
  const isDark = useSyncExternalStore(onSchemeChange, () => DARK.matches);
  useEffect(() => {
    const chart = new ChartJs(canvas.current!, configure(table, PALETTES[isDark ? "dark" : "light"]));
    return () => chart.destroy();
  }, [table, isDark]);
  return <canvas ref={canvas} role="img" aria-label={`A ${table.chart.type} chart of the rows below`} />;
}

function onSchemeChange(notify: () => void): () => void {
  DARK.addEventListener("change", notify);
  return () => DARK.removeEventListener("change", notify);
}

function configure(
  { chart, columns, rows }: Table,
  { text, grid, series }: typeof PALETTES.light,
): ChartConfiguration<"bar" | "line"> {
  const x = columns.find(({ key }) => key === chart.x);
  const ys = columns.filter(({ key }) => chart.y.includes(key));
  // All the series in a chart have the same unit, so the first one can format every value.
  const inUnits = (value: unknown): string => formatCell(value, ys[0] as Column);
  return {
    type: chart.type === "line" ? "line" : "bar",
    data: {
      labels: rows.map((row) => (x && formatCell(row[x.key], x)) || "None"),
      datasets: ys.map(({ key, label }, place) => ({
        label,
        data: rows.map((row) => row[key] as number | null),
        borderColor: series[place % series.length],
        backgroundColor: series[place % series.length],
        borderRadius: 4,
        maxBarThickness: 28,
        borderWidth: chart.type === "line" ? 2 : 0,
        pointRadius: rows.length > 20 ? 0 : 2,
        cubicInterpolationMode: "monotone",
      })),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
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
