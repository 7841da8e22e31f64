// The component that shows a copilot's confirmation card.

import type { ReactNode } from "react";

import type { Card } from "../messages.ts";
import { CardFrame } from "./card-frame.tsx";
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
  return (
    <CardFrame card={card} state={question.state} isHeld={question.isHeld}>
      <QuestionFooter
        {...question}
        accepted="Confirmed"
        labels={{ accept: card.labels.approve, decline: card.labels.decline }}
        onAccept={() => onAnswer(true)}
        onDecline={() => onAnswer(false)}
      />
    </CardFrame>
  );
}
