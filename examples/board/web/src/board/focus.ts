// Keeps the keyboard's focus on the board while cards come and go, and moves it with the arrow keys.

import type { KeyboardEvent } from "react";

/** The task whose card was last removed while it had the focus, and the element that took over. */
let handedOver: { task: string | undefined; to: Element | undefined } | undefined;

/**
 * Gives a new card the focus if its task had the focus in another column. The returned function must
 * be called just before the card is removed, and passes the focus on to a neighbour.
 */
export function keepFocus(card: HTMLElement): () => void {
  const { task } = card.dataset;

  // The two columns are refreshed separately, so the old card may or may not be gone already.
  const focused = document.activeElement;
  const isOnOldCard = focused?.closest<HTMLElement>(".task")?.dataset.task === task;
  const wasHandedOver = handedOver?.task === task && handedOver?.to === focused;
  if (isOnOldCard || wasHandedOver) titleOf(card)?.focus();

  return () => {
    if (!card.contains(document.activeElement)) return;

    const [neighbour] = neighboursOf(card);
    neighbour?.focus({ preventScroll: true });
    handedOver = { task, to: neighbour };
  };
}

/** Gives the focus to a task's card, unless it is in that card already. */
export function focusTask(task: number): void {
  const card = cardOf(task);
  if (!card?.contains(document.activeElement)) titleOf(card)?.focus({ preventScroll: true });
}

/**
 * Notes where a task is on the board. The returned function gives the focus to the task, or to what
 * was next to it if the task is gone by then.
 */
export function rememberPlace(task: number): () => void {
  const card = cardOf(task);
  const neighbours = card ? neighboursOf(card) : [];

  return () => {
    const candidates = [titleOf(cardOf(task)), ...neighbours, headingOf(document.querySelector(".column"))];
    candidates.find((it) => it?.isConnected)?.focus();
  };
}

/** Moves the focus to the next card or the next column in the direction of an arrow key. */
export function moveFocusWithArrows(event: KeyboardEvent): void {
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;

  const target = targetOf(event.key, event.target as Element);
  if (!target) return;

  event.preventDefault();
  target.focus();
}

function targetOf(key: string, from: Element): HTMLElement | undefined {
  const card = from.closest(".task");
  const column = from.closest(".column");

  switch (key) {
    case "ArrowUp":
      return titleOf(card?.previousElementSibling);
    case "ArrowDown":
      return from.matches("h2") ? titleOf(column) : titleOf(card?.nextElementSibling);
    case "ArrowLeft":
      return topOf(column?.previousElementSibling);
    case "ArrowRight":
      return topOf(column?.nextElementSibling);
    default:
      return undefined;
  }
}

/** Returns the elements that can take the focus in place of a card, the best one first. */
function neighboursOf(card: Element): HTMLElement[] {
  const titles = [card.nextElementSibling, card.previousElementSibling].map(titleOf);
  return [...titles, headingOf(card.closest(".column"))].filter((it) => it !== undefined);
}

function topOf(column: Element | null | undefined): HTMLElement | undefined {
  return titleOf(column) ?? headingOf(column);
}

function cardOf(task: number): Element | null {
  return document.querySelector(`.task[data-task="${task}"]`);
}

function titleOf(within: Element | null | undefined): HTMLElement | undefined {
  return within?.querySelector<HTMLElement>(".title") ?? undefined;
}

function headingOf(column: Element | null | undefined): HTMLElement | undefined {
  return column?.querySelector("h2") ?? undefined;
}
