// Detects whether the user is actively using the page.

const AWAY_AFTER = 10 * 60_000;
const SIGNS_OF_LIFE = ["pointerdown", "pointermove", "keydown", "wheel", "focusin", "visibilitychange"];

/**
 * Calls `work` each time the user becomes active on the page. The signal that `work` receives
 * aborts when the tab is hidden, when the user has been inactive for ten minutes, or when `until`
 * aborts.
 */
export function whilePresent(work: (signal: AbortSignal) => void, until: AbortSignal): void {
  let visit: AbortController | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  const leave = (): void => {
    clearTimeout(timer);
    visit?.abort();
    visit = undefined;
  };
  const notice = (): void => {
    if (document.hidden) return leave();
    clearTimeout(timer);
    timer = setTimeout(leave, AWAY_AFTER);
    if (!visit) work((visit = new AbortController()).signal);
  };
  for (const type of SIGNS_OF_LIFE) document.addEventListener(type, notice, { capture: true, passive: true });
  until.addEventListener("abort", () => {
    for (const type of SIGNS_OF_LIFE) document.removeEventListener(type, notice, { capture: true });
    leave();
  });
  notice();
}
