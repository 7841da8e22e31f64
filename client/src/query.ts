// Nothing is imported from TanStack Query, so these fit its adapter for any framework.

import { type ActionDefinition, type CallOptions, type OptionsFor, callAction } from "./call.ts";
import type { Connection } from "./request.ts";
import { onTouch, overlap } from "./touches.ts";

interface QueryOptions extends Connection {
  /** The keys whose touch makes it stale. The default is every key. */
  touches?: readonly string[] | undefined;
}

interface Query<Output> {
  queryKey: readonly unknown[];
  queryFn: (context: { signal: AbortSignal }) => Promise<Output>;
  meta: { touches: readonly string[] };
  retry: false;
}

interface Mutation<Input, Output> {
  mutationKey: readonly unknown[];
  mutationFn: (input: Input) => Promise<Output>;
  retry: false;
}

interface QueryClient {
  invalidateQueries(filters: { predicate: (query: { meta: Record<string, unknown> | undefined }) => boolean }): unknown;
}

/**
 * Options for `useQuery`.
 *
 * @throws TypeError unless the action is a Read, since a query runs again and again.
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
    queryFn: ({ signal }) => callAction(action, input, ...([{ ...call, signal }] as OptionsFor<RouteParams>)),
    meta: { touches: touches.length > 0 ? touches : ["*"] },
    // `callAction` retries a network failure, and any other error would only come again.
    retry: false,
  };
}

/** Options for `useMutation`. */
export function actionMutation<Input, Output, RouteParams>(
  action: ActionDefinition<Input, Output, RouteParams>,
  ...options: OptionsFor<NoInfer<RouteParams>, Omit<CallOptions, "idempotencyKey">>
): Mutation<Input, Output> {
  return {
    mutationKey: ["enact", action.name],
    mutationFn: (input) => callAction(action, input, ...(options as OptionsFor<RouteParams>)),
    // A retry from outside would have a new idempotency key, and so could write twice.
    retry: false,
  };
}

/** Makes touches invalidate each query whose `meta.touches` has one of their keys. It gives a function that stops. */
export function invalidateOnTouch(client: QueryClient): () => void {
  return onTouch(["*"], (touched) => {
    client.invalidateQueries({
      predicate: ({ meta }) => Array.isArray(meta?.touches) && overlap(meta.touches, touched),
    });
  });
}
