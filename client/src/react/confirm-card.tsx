// The component that shows a copilot's confirmation card.

import { type ReactNode, useId } from "react";

import type { Card, QuestionState } from "../messages.ts";

interface Props {
  card: Card;
  state: QuestionState;
  onAnswer: (approved: boolean) => unknown;
}

/**
 * Shows a confirmation card in full, with buttons while the card is waiting for an answer. The card
 * never takes the focus, so a stray key press cannot confirm the call.
 */
export function ConfirmCard({ card, state, onAnswer }: Props): ReactNode {
  const id = useId();
  return (
    <div className="enact-card" role="group" aria-labelledby={id} data-effect={card.effect} data-state={state}>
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
      {state === "waiting" && (
        <div className="enact-buttons">
          <button type="button" value="decline" onClick={() => onAnswer(false)}>
            <bdi>{card.labels.decline}</bdi>
          </button>
          <button type="button" value="accept" onClick={() => onAnswer(true)}>
            <bdi>{card.labels.approve}</bdi>
          </button>
        </div>
      )}
    </div>
  );
}
