// A button that a click which was meant for something else cannot press.

import { type ComponentPropsWithoutRef, type MouseEvent, type ReactNode, useEffect, useRef, useState } from "react";

import { DOUBLE_CLICK_TIME } from "./double-clicks.ts";

/** The place at which a button is drawn, and the time since which it has been there. */
interface Rest {
  box: DOMRect;
  since: number;
}

/** How far the button may shift without counting as moved, in CSS pixels. */
const TOLERANCE = 4;

/**
 * A `<button>` that ignores the user's input for half a second after it appears or moves.
 *
 * ```tsx
 * <ConfirmButton type="button" onClick={remove}>Delete for good</ConfirmButton>
 * ```
 *
 * Use it wherever a press confirms something, so that the user has had the chance to see what they
 * confirm. During the wait, the button has `aria-disabled="true"`. It also ignores the second click
 * of a double click. A click that a script dispatches is never ignored.
 */
export function ConfirmButton({ onClick, ...props }: ComponentPropsWithoutRef<"button">): ReactNode {
  const button = useRef<HTMLButtonElement>(null);
  const rest = useRef<Rest>(undefined);
  const [isReady, setReady] = useState(false);

  // No event reports that an element has moved, so its place is compared on every frame.
  useEffect(() => {
    let frame = requestAnimationFrame(function watch(): void {
      const box = button.current?.getBoundingClientRect();
      const now = performance.now();
      if (box && (!rest.current || hasMoved(rest.current.box, box))) rest.current = { box, since: now };

      setReady(hasRested(rest.current, now));
      frame = requestAnimationFrame(watch);
    });

    // When the user returns to the tab, the button appears to them anew.
    const restart = (): void => void (rest.current = undefined);
    document.addEventListener("visibilitychange", restart);

    return () => {
      cancelAnimationFrame(frame);
      document.removeEventListener("visibilitychange", restart);
    };
  }, []);

  function isDeliberate({ detail, timeStamp, currentTarget }: MouseEvent<HTMLButtonElement>): boolean {
    const isInPlace = rest.current !== undefined && !hasMoved(rest.current.box, currentTarget.getBoundingClientRect());
    // The event's own time counts, because a busy page may handle a click long after it was made.
    return detail <= 1 && isInPlace && hasRested(rest.current, timeStamp);
  }

  return (
    <button
      {...props}
      ref={button}
      aria-disabled={isReady ? props["aria-disabled"] : true}
      onClick={(event) => {
        if (!event.isTrusted || isDeliberate(event)) onClick?.(event);
        else event.preventDefault();
      }}
    />
  );
}

function hasRested(rest: Rest | undefined, time: number): boolean {
  return rest !== undefined && time - rest.since >= DOUBLE_CLICK_TIME;
}

function hasMoved(before: DOMRect, now: DOMRect): boolean {
  return Math.hypot(now.x - before.x, now.y - before.y) > TOLERANCE;
}
