const AWAY_AFTER = 10 * 60_000;
const SIGNS_OF_LIFE = ["pointerdown", "pointermove", "keydown", "wheel", "focusin", "visibilitychange"];

/**
 * Starts `work` whenever the person comes to the page. Its signal aborts when the tab is hidden, when they have done
 * nothing for ten minutes, or when `until` aborts.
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
