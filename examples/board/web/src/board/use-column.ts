import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { actionInfiniteQuery } from "enact-client/query";
import { useEffect, useState } from "react";

import { type Status, type Task, listTasks } from "../actions.ts";
import { type Team, inTeam } from "../session.ts";

interface ColumnTasks {
  /** The tasks of the pages that have been loaded, or undefined until the first has arrived. */
  tasks: Task[] | undefined;
  error: Error | null;
  hasMore: boolean;
  showMore: () => void;
}

const PAGE_SIZE = 50;

/** Loads a column's tasks a page at a time. A task that has just been moved here comes first. */
export function useColumn(team: Team, status: Status, search: string): ColumnTasks {
  const input = { status, search, limit: PAGE_SIZE, moved_first: true };
  const { data, error, hasNextPage, isFetching, fetchNextPage } = useInfiniteQuery({
    ...actionInfiniteQuery(listTasks, input, { ...inTeam(team), touches: ["tasks"] }),
    placeholderData: keepPreviousData,
  });
  const loadedPages = data?.pages.length ?? 0;

  // A refresh and a request for the next page cancel each other. The user's wish is therefore kept
  // as state, and is carried out whenever no refresh is running.
  const [wanted, setWanted] = useState({ search, pages: 1 });
  const isBehind = wanted.search === search && loadedPages < wanted.pages && hasNextPage;
  useEffect(() => {
    if (isBehind && !isFetching && !error) void fetchNextPage();
  }, [isBehind, isFetching, error, fetchNextPage]);

  return {
    tasks: data?.pages.flatMap((page) => page.tasks),
    error,
    hasMore: hasNextPage,
    showMore: () => setWanted({ search, pages: loadedPages + 1 }),
  };
}
