import { useEffect, useEffectEvent } from "react";

import { type FeedOptions, followChanges } from "../feed.ts";
import { holdRefresh, onTouch } from "../touches.ts";

/** Follows the change feed while the component is mounted. It starts again when `actions` or `baseUrl` changes. */
export function useChanges(actions: string, options: FeedOptions = {}): void {
  const onEnd = useEffectEvent<NonNullable<FeedOptions["onEnd"]>>((error) => options.onEnd?.(error));
  const follow = useEffectEvent((path: string, baseUrl?: string) =>
    followChanges(path, { ...options, baseUrl, onEnd }),
  );
  useEffect(() => follow(actions, options.baseUrl), [actions, options.baseUrl]);
}

/** Calls `listener` when one of `keys` has been touched. */
export function useTouch(keys: readonly string[], listener: (touched: readonly string[]) => void): void {
  const latest = useEffectEvent(listener);
  // As text, so that a list written in place is not a new one at each render.
  const listed = JSON.stringify(keys);
  useEffect(() => onTouch(JSON.parse(listed), (touched) => latest(touched)), [listed]);
}

/** Keeps refreshes back while an editor has unsaved work. */
export function useHoldRefresh(hasUnsavedWork: boolean): void {
  useEffect(() => (hasUnsavedWork ? holdRefresh() : undefined), [hasUnsavedWork]);
}
