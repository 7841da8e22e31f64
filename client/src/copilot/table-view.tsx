// Shows a table from the conversation, with its chart and a button that refreshes it.

import { type ReactNode, Suspense, use, useState } from "react";

import type { Item } from "../messages.ts";
import { DataTable } from "../react/data-table.tsx";
import { useSubmit } from "../react/use-submit.ts";
import { Boundary } from "./boundary.tsx";
import { Icon } from "./icon.tsx";
import { SettingsContext } from "./settings.ts";
import { describeError } from "./texts.ts";

type View = Extract<Item, { type: "table" }>;

/** If a table has a chart and more rows than this, its rows start out collapsed. */
const MOST_OPEN_ROWS = 6;

export function TableView({ view }: { view: View }): ReactNode {
  const { texts, locale, Chart, refresh } = use(SettingsContext);
  const [{ table, at }, show] = useState<Pick<View, "table" | "at">>(view);
  const refreshing = useSubmit(`refresh/${view.id}`, async (ref: string) => {
    if (refresh) show({ table: await refresh(ref), at: new Date().toISOString() });
  });

  const { ref } = view;
  const hasChart = table.chart.type === "bar" || table.chart.type === "line";
  const rows = <DataTable table={table} locale={locale} notes={{ empty: texts.noRows, truncated: texts.moreRows }} />;

  return (
    <figure className="enact-view" data-chart={table.chart.type}>
      <figcaption>
        <bdi className="enact-title">{table.caption ?? view.action}</bdi>
        <time className="enact-hint" dateTime={at}>
          {new Date(at).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" })}
        </time>
        {ref && refresh && (
          <button
            type="button"
            className="enact-icon-button"
            title={texts.refresh}
            aria-label={texts.refresh}
            aria-busy={refreshing.isPending}
            onClick={() => void refreshing.submit(ref)}
          >
            <Icon name="refresh" />
          </button>
        )}
      </figcaption>
      {refreshing.error && (
        <p className="enact-error" role="alert">
          <bdi>{describeError(refreshing.error, texts)}</bdi>
        </p>
      )}
      {Chart && hasChart ? (
        <Boundary
          fallback={
            <>
              <p className="enact-hint">{texts.chartFailed}</p>
              {rows}
            </>
          }
        >
          <div className="enact-chart">
            <Suspense>
              <Chart table={table} />
            </Suspense>
          </div>
          {table.rows.length > MOST_OPEN_ROWS ? (
            <details>
              <summary>{texts.rowCount(table.rows.length)}</summary>
              {rows}
            </details>
          ) : (
            rows
          )}
        </Boundary>
      ) : (
        rows
      )}
    </figure>
  );
}
