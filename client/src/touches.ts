// Collects invalidated keys, and notifies the page's listeners of them in batches.

type Listener = (touched: readonly string[]) => void;

/** How long invalidations are collected before the listeners are called, in milliseconds. */
const WINDOW = 150;

const listeners = new Set<{ keys: readonly string[]; listener: Listener }>();
const holds = new Set<object>();
const pending = new Set<string>();
let timer: ReturnType<typeof setTimeout> | undefined;

/**
 * Invalidates `keys`, which tells the {@link onTouch} listeners that the data under those keys has
 * changed. Calls to actions, the change feed and a copilot do this automatically.
 */
export function touch(keys: readonly string[]): void {
  if (listeners.size === 0) return;
  for (const key of keys) pending.add(key);
  schedule();
}

/**
 * Calls `listener` when one of `keys` is invalidated. All invalidations within 150 ms are combined
 * into one call. The key `*` matches every key, both in `keys` and in an invalidation.
 *
 * @returns A function that removes the listener.
 */
export function onTouch(keys: readonly string[], listener: Listener): () => void {
  const entry = { keys, listener };
  listeners.add(entry);
  return () => void listeners.delete(entry);
}

/**
 * Postpones all calls of {@link onTouch} listeners, for example while an editor has unsaved work.
 *
 * @returns A function that ends the postponement.
 */
export function holdRefresh(): () => void {
  const hold = {};
  holds.add(hold);
  return () => {
    holds.delete(hold);
    schedule();
  };
}

/** Returns whether the two lists share a key. `*` matches every key. */
export function overlap(keys: readonly string[], touched: readonly string[]): boolean {
  return keys.includes("*") || touched.some((key) => key === "*" || keys.includes(key));
}

/**
 * Schedules a refresh, unless one is scheduled already. Later invalidations do not restart the
 * timer, so a steady stream of them cannot delay the refresh.
 */
function schedule(): void {
  if (pending.size > 0) timer ??= setTimeout(refresh, WINDOW);
}

function refresh(): void {
  timer = undefined;
  if (holds.size > 0) return;
  const touched = [...pending];
  pending.clear();
  for (const entry of listeners) {
    // Each listener runs in its own microtask, so one that throws is reported without stopping the
    // others.
    if (overlap(entry.keys, touched)) queueMicrotask(() => listeners.has(entry) && entry.listener(touched));
  }
}
