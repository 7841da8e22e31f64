import { useQuery } from "@tanstack/react-query";
import { type Item, refreshTable } from "enact-client";
import { DataTable } from "enact-client/react";
import { RefreshCw } from "lucide-react";
import { type ReactNode, Suspense, lazy } from "react";

import { Problem } from "../problem.tsx";
import { type Team, actionsOf } from "../session.ts";

const Chart = lazy(() => import("./chart.tsx"));

/** If a table has a chart and more rows than this, its rows start out collapsed. */
const MOST_OPEN_ROWS = 6;

/** Shows a table with the data from when the copilot ran the query, until the user refreshes it. */
export function TableView({ team, view }: { team: Team; view: Extract<Item, { type: "table" }> }): ReactNode {
  const fresh = useQuery({
    queryKey: ["table", view.ref],
    queryFn: () => refreshTable(actionsOf(team), view.ref ?? ""),
    enabled: false,
  });
  const table = fresh.data ?? view.table;
  const at = new Date(fresh.dataUpdatedAt || view.at);
  const hasChart = table.chart.type === "bar" || table.chart.type === "line";
  const rows = <DataTable table={table} />;

  return (
    <figure className="view" data-chart={table.chart.type}>
      <figcaption>
        <bdi>{table.caption ?? view.action}</bdi>
        <time className="quiet" dateTime={at.toISOString()} title={at.toLocaleString()}>
          {at.toLocaleTimeString(undefined, { timeStyle: "short" })}
        </time>
        {view.ref && (
          <button className="icon" title="Refresh" aria-busy={fresh.isFetching} onClick={() => void fresh.refetch()}>
            <RefreshCw />
          </button>
        )}
      </figcaption>
      <Problem error={fresh.error} />
      {hasChart && (
        <div className="chart">
          <Suspense>
            <Chart table={table} />
          </Suspense>
        </div>
      )}
      {hasChart && table.rows.length > MOST_OPEN_ROWS ? (
        <details>
          <summary>{table.rows.length} rows</summary>
          {rows}
        </details>
      ) : (
        rows
      )}
    </figure>
  );
}
