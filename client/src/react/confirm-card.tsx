// The component that shows a copilot's confirmation card.

import { type ReactNode, useId } from "react";

import type { Card } from "../messages.ts";
import { QuestionFooter, type QuestionProps } from "./question-footer.tsx";

interface Props extends QuestionProps {
  card: Card;
  onAnswer: (approved: boolean) => unknown;
}

/**
 * Shows a confirmation card in full, with buttons while the card is waiting for an answer. The card
 * never takes the focus, so a stray key press cannot confirm the call, and its buttons ignore input
 * for a moment after they appear or move.
 */
export function ConfirmCard({ card, onAnswer, ...question }: Props): ReactNode {
  const id = useId();
  return (
    <div
      className="enact-card"
      role="group"
      aria-labelledby={id}
      data-effect={card.effect}
      data-state={question.state}
      data-held={question.isHeld}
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
      <QuestionFooter
        {...question}
        accepted="Confirmed"
        labels={{ accept: card.labels.approve, decline: card.labels.decline }}
        onAccept={() => onAnswer(true)}
        onDecline={() => onAnswer(false)}
      />
    </div>
  );
}
