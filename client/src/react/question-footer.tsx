// The end of a confirmation card or a form: its buttons, or what became of it.

import type { ReactNode } from "react";

import type { QuestionState } from "../messages.ts";
import { ConfirmButton } from "./confirm-button.tsx";

export type QuestionStates = Record<Exclude<QuestionState, "waiting"> | "held", string>;

/** The props that a confirmation card and a form have in common. */
export interface QuestionProps {
  state: QuestionState;
  /** Whether the answer is held back until the message's other questions are answered. */
  isHeld?: boolean | undefined;
  /** A sentence that explains the state, such as why the question has lapsed. */
  note?: string | undefined;
  /** Disables the buttons, for example while the server cannot be reached. */
  disabled?: boolean | undefined;
  /** The text to show for each state, and for a held answer. The defaults are in English. */
  states?: Partial<QuestionStates> | undefined;
}

interface Props extends QuestionProps {
  /** The default text for the state `accepted`. */
  accepted: string;
  labels: { accept: string; decline: string };
  /** Without this, the button that accepts submits its form. */
  onAccept?: () => unknown;
  onDecline: () => unknown;
}

const STATES: Omit<QuestionStates, "accepted"> = {
  declined: "Declined",
  lapsed: "Lapsed, and did not run",
  held: "Nothing happens until you have also answered the other questions here.",
};

export function QuestionFooter(props: Props): ReactNode {
  const { state, isHeld, note, disabled, states, accepted, labels, onAccept, onDecline } = props;

  if (state === "waiting") {
    return (
      <div className="enact-buttons">
        <ConfirmButton type="button" value="decline" disabled={disabled} onClick={onDecline}>
          <bdi>{labels.decline}</bdi>
        </ConfirmButton>
        <ConfirmButton type={onAccept ? "button" : "submit"} value="accept" disabled={disabled} onClick={onAccept}>
          <bdi>{labels.accept}</bdi>
        </ConfirmButton>
      </div>
    );
  }

  const explanation = isHeld ? (states?.held ?? STATES.held) : note;
  return (
    <p className="enact-answer">
      <span className="enact-state">{states?.[state] ?? { ...STATES, accepted }[state]}</span>{" "}
      {explanation && <bdi className="enact-note">{explanation}</bdi>}
    </p>
  );
}
