// Tracks for how long an element has been in its place on the screen.

import { DOUBLE_CLICK_TIME } from "./double-clicks.ts";

interface Point {
  x: number;
  y: number;
}

/** Where an element is in the viewport, and where it would be if nothing were scrolled. */
interface Place {
  onScreen: Point;
  inLayout: Point;
}

/** How far an element may shift without counting as moved, in CSS pixels. */
const TOLERANCE = 4;

/**
 * Tells a move, which the page causes, from a scroll. The keyboard and assistive tools scroll to a
 * button and press it at once, so a scroll matters only if it carries the button under a still mouse.
 */
export class Placement {
  #place: Place | undefined;
  #observedAt = 0;
  #movedAt = Infinity;
  #scrolledAt = -Infinity;
  #mouse: Point | undefined;
  #mouseMovedAt = -Infinity;

  /** Compares the element's place with the last one. No event reports that an element has moved. */
  observe(element: Element): void {
    const [before, place, now] = [this.#place, placeOf(element), performance.now()];
    if (!before || isApart(before.onScreen, place.onScreen)) {
      // A scroll happened at some time since the last look, and the mouse may have followed already.
      if (before && !isApart(before.inLayout, place.inLayout)) this.#scrolledAt = this.#observedAt;
      else this.#movedAt = now;
      this.#place = place;
    }
    this.#observedAt = now;
  }

  /** Makes the element count as having just appeared. */
  restart(): void {
    this.#place = undefined;
    this.#movedAt = Infinity;
  }

  onMouseMove({ clientX: x, clientY: y, timeStamp }: MouseEvent): void {
    // The event's own `movementX` is 0 for a mouse that has just entered the page.
    if (this.#mouse && !isApart(this.#mouse, { x, y })) return;
    this.#mouse = { x, y };
    this.#mouseMovedAt = timeStamp;
  }

  hasRested(time: number): boolean {
    return time - this.#movedAt >= DOUBLE_CLICK_TIME;
  }

  hasScrolledUnderTheMouse(time: number): boolean {
    return time - this.#scrolledAt < DOUBLE_CLICK_TIME && this.#mouseMovedAt < this.#scrolledAt;
  }
}

function placeOf(element: Element): Place {
  const { x, y } = element.getBoundingClientRect();
  const inLayout = { x, y };
  for (let ancestor = element.parentElement; ancestor; ancestor = ancestor.parentElement) {
    inLayout.x += ancestor.scrollLeft;
    inLayout.y += ancestor.scrollTop;
  }
  return { onScreen: { x, y }, inLayout };
}

function isApart(a: Point, b: Point): boolean {
  return Math.hypot(a.x - b.x, a.y - b.y) > TOLERANCE;
}
