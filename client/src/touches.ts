type Listener = (touched: readonly string[]) => void;

const WINDOW = 150;

const listeners = new Set<{ keys: readonly string[]; listener: Listener }>();
const holds = new Set<object>();
const pending = new Set<string>();
let timer: ReturnType<typeof setTimeout> | undefined;

/** Says that these keys' data has changed. Calls, the feed and a copilot do so by themselves. */
export function touch(keys: readonly string[]): void {
  if (listeners.size === 0) return;
  for (const key of keys) pending.add(key);
  schedule();
}

/**
 * Calls `listener` once for all the touches within 150 ms, if any is of one of `keys`. On either side, `*` is every
 * key. It gives a function that stops listening.
 */
export function onTouch(keys: readonly string[], listener: Listener): () => void {
  const entry = { keys, listener };
  listeners.add(entry);
  return () => void listeners.delete(entry);
}

/** Keeps touches back, as while an editor has unsaved work, until the function that it gives is called. */
export function holdRefresh(): () => void {
  const hold = {};
  holds.add(hold);
  return () => {
    holds.delete(hold);
    schedule();
  };
}

export function overlap(keys: readonly string[], touched: readonly string[]): boolean {
  return keys.includes("*") || touched.some((key) => key === "*" || keys.includes(key));
}

/** The window opens at the first touch, so a steady stream of them cannot put the refresh off. */
function schedule(): void {
  if (pending.size > 0) timer ??= setTimeout(refresh, WINDOW);
}

function refresh(): void {
  timer = undefined;
  if (holds.size > 0) return;
  const touched = [...pending];
  pending.clear();
  for (const entry of listeners) {
    // In a task of its own, a listener that throws is reported and does not stop the others.
    if (overlap(entry.keys, touched)) queueMicrotask(() => listeners.has(entry) && entry.listener(touched));
  }
}
