// Loads the rows behind a cell, one page at a time.

import { use, useEffect, useEffectEvent, useState } from "react";

import type { Table } from "../table.ts";
import { type RowsRequest, SettingsContext } from "./settings.ts";

interface State {
  /** The last page, with the rows of all pages so far. */
  listed?: Table | undefined;
  error?: unknown;
  isLoading: boolean;
}

interface CellRows extends State {
  /** Loads the next page, or the one that has failed. It does nothing while a page is loading. */
  loadMore: () => void;
}

/** The cell must stay the same while the component is mounted. Unmounting abandons its request. */
export function useCellRows(request: Omit<RowsRequest, "cursor">): CellRows {
  const { loadRows } = use(SettingsContext);
  const [state, setState] = useState<State>({ isLoading: true });
  const { listed, isLoading } = state;

  const loadPage = useEffectEvent(async (signal: AbortSignal) => {
    try {
      const page = await loadRows?.({ ...request, cursor: listed?.next_cursor ?? undefined }, signal);
      if (!page || signal.aborted) return;

      const rows = [...(listed?.rows ?? []), ...page.rows];
      setState({ listed: { ...page, rows }, isLoading: false });
    } catch (error) {
      if (!signal.aborted) setState({ listed, error, isLoading: false });
    }
  });

  useEffect(() => {
    if (!isLoading) return undefined;

    const loading = new AbortController();
    void loadPage(loading.signal);
    return () => loading.abort();
  }, [isLoading]);

  // The effect runs only if `isLoading` changes between two renders, so this goes by the rendered state.
  const loadMore = (): void => {
    if (!isLoading) setState({ listed, isLoading: true });
  };

  return { ...state, loadMore };
}
