// Builds options for TanStack Query. This file imports nothing from TanStack Query, so the options
// work with its adapter for any framework.

import { type ActionDefinition, type CallOptions, type OptionsFor, callAction } from "./call.ts";
import { type Paged, cursorOf, nextCursorOf } from "./pages.ts";
import type { Connection } from "./request.ts";
import { onTouch, overlap } from "./touches.ts";

/** The options of {@link actionQuery} and {@link actionInfiniteQuery}. */
interface QueryOptions extends Connection {
  /** The keys whose invalidation refetches the query. By default, every key does. */
  touches?: readonly string[] | undefined;
}

/** The options that {@link actionQuery} returns for `useQuery`. */
interface Query<Output> {
  queryKey: readonly unknown[];
  queryFn: (context: { signal: AbortSignal }) => Promise<Output>;
  meta: { touches: readonly string[] };
  retry: false;
}

/** The options that {@link actionInfiniteQuery} returns for `useInfiniteQuery`. */
interface InfiniteQuery<Page> extends Omit<Query<Page>, "queryFn"> {
  queryFn: (context: { signal: AbortSignal; pageParam: string | undefined }) => Promise<Page>;
  initialPageParam: string | undefined;
  getNextPageParam: (lastPage: Page) => string | undefined;
}

/** The options that {@link actionMutation} returns for `useMutation`. */
interface Mutation<Input, Output> {
  mutationKey: readonly unknown[];
  mutationFn: (input: Input) => Promise<Output>;
  retry: false;
}

/** The part of TanStack Query's `QueryClient` that {@link invalidateOnTouch} uses. */
interface QueryClient {
  invalidateQueries(filters: { predicate: (query: { meta: Record<string, unknown> | undefined }) => boolean }): unknown;
}

/**
 * Builds the options for `useQuery` from an action that reads.
 *
 * @throws TypeError if the action's effect is not `read`, because a query is run repeatedly.
 */
export function actionQuery<Input, Output, RouteParams>(
  action: ActionDefinition<Input, Output, RouteParams>,
  input: NoInfer<Input>,
  ...[options]: OptionsFor<NoInfer<RouteParams>, QueryOptions>
): Query<Output> {
  if (action.effect !== "read") throw new TypeError(`${action.name} is not a Read. Use actionMutation.`);
  const { touches = [], ...call } = (options ?? {}) as QueryOptions & { params?: RouteParams };
  return {
    queryKey: ["enact", action.name, call.params ?? {}, input, (call.baseUrl ?? "") + action.path],
    queryFn: async ({ signal }) => {
      const output = await callAction(action, input, ...([{ ...call, signal }] as OptionsFor<RouteParams>));
      // TanStack Query fails a query that resolves to `undefined`, as a 204 response does.
      return output ?? (null as Output);
    },
    meta: { touches: touches.length > 0 ? touches : ["*"] },
    // `callAction` already retries after a network failure, and any other error would recur.
    retry: false,
  };
}

/**
 * Builds the options for `useInfiniteQuery` from an action that reads one page of a list. If `input`
 * has a `cursor`, the first page starts there.
 *
 * @throws TypeError if the action's effect is not `read`, because a query is run repeatedly.
 */
export function actionInfiniteQuery<Input, Output, RouteParams>(
  action: ActionDefinition<Input, Output, RouteParams> & Paged<Input, Output>,
  input: NoInfer<Input>,
  ...options: OptionsFor<NoInfer<RouteParams>, QueryOptions>
): InfiniteQuery<Output> {
  const queryFrom = (cursor: string | undefined): Query<Output> =>
    actionQuery<Input, Output, RouteParams>(action, { ...input, cursor }, ...options);

  const firstPage = queryFrom(cursorOf(input));
  return {
    ...firstPage,
    // The cached data has another shape than that of `actionQuery`. The marker is not at the end,
    // because a filter also matches every key that starts with the filter's key.
    queryKey: firstPage.queryKey.toSpliced(-1, 0, "infinite"),
    queryFn: ({ signal, pageParam }) => queryFrom(pageParam).queryFn({ signal }),
    initialPageParam: cursorOf(input),
    getNextPageParam: nextCursorOf,
  };
}

/** Builds the options for `useMutation` from an action. */
export function actionMutation<Input, Output, RouteParams>(
  action: ActionDefinition<Input, Output, RouteParams>,
  ...options: OptionsFor<NoInfer<RouteParams>, Omit<CallOptions, "idempotencyKey">>
): Mutation<Input, Output> {
  return {
    mutationKey: ["enact", action.name],
    mutationFn: (input) => callAction(action, input, ...(options as OptionsFor<RouteParams>)),
    // A retry by TanStack Query would have a new idempotency key, and so could write twice.
    retry: false,
  };
}

/**
 * Invalidates each query in `client` whenever one of the keys in the query's `meta.touches` is
 * invalidated.
 *
 * @returns A function that stops listening for invalidations.
 */
export function invalidateOnTouch(client: QueryClient): () => void {
  return onTouch(["*"], (touched) => {
    client.invalidateQueries({
      predicate: ({ meta }) => Array.isArray(meta?.touches) && overlap(meta.touches, touched),
    });
  });
}
