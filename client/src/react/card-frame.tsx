// What a copilot's confirmation card and an approval request have in common.

import { type ReactNode, useId } from "react";

import type { Card, QuestionState } from "../messages.ts";

interface Props {
  card: Omit<Card, "action" | "effect"> & { effect?: string };
  state: QuestionState;
  isHeld?: boolean | undefined;
  /** What follows the card's content, such as its buttons. */
  children: ReactNode;
}

/** Shows all of a card's content as plain text, in a group that is named by the card's title. */
export function CardFrame({ card, state, isHeld, children }: Props): ReactNode {
  const id = useId();
  return (
    <div
      className="enact-card"
      role="group"
      aria-labelledby={id}
      data-effect={card.effect}
      data-state={state}
      data-held={isHeld}
    >
      <p className="enact-title" id={id}>
        <bdi>{card.title}</bdi>
      </p>
      {card.summary.length > 0 && (
        <dl>
          {card.summary.map(({ label, value }, place) => (
            <div key={place}>
              <dt>
                <bdi>{label}</bdi>
              </dt>
              <dd>
                <bdi>{value}</bdi>
              </dd>
            </div>
          ))}
        </dl>
      )}
      {card.text && (
        <p className="enact-text" style={{ whiteSpace: "pre-wrap" }}>
          <bdi>{card.text}</bdi>
        </p>
      )}
      {card.list && (
        <ul>
          {card.list.map((item, place) => (
            <li key={place}>
              <bdi>{item}</bdi>
            </li>
          ))}
        </ul>
      )}
      {children}
    </div>
  );
}
