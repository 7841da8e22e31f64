// The component that shows an approval request.

import { type ReactNode, useEffect, useId, useRef, useState } from "react";

import type { Approval, ApprovalAnswer } from "../approvals.ts";
import { ActionError } from "../errors.ts";
import { ownLink } from "../link.ts";
import type { QuestionState } from "../messages.ts";
import { CardFrame } from "./card-frame.tsx";
import { ConfirmButton } from "./confirm-button.tsx";

const ENGLISH = {
  requester: "Requested by",
  throughAModel: "through an AI assistant",
  /** The requester of a call that no user made. */
  theApp: "The app",
  created: "Requested",
  expires: "Expires",
  approver: "Answered by",

  reason: "If you decline, you can say why",
  decline: "Decline",
  withdraw: "Withdraw",
  link: "See the result",
  notWaiting: "That was not recorded, because this request was no longer waiting.",

  /** The state of a pending request that this user can answer. */
  awaitsYou: "Waiting for your answer",
  pending: "Waiting for approval",
  approved: "Approved, and running",
  done: "Approved and done",
  failed: "Failed",
  declined: "Declined",
  withdrawn: "Withdrawn",
  expired: "Expired",
};

interface Props {
  approval: Approval;
  /** Sends the user's answer. The card shows the error if the promise rejects. */
  onAnswer: (answer: ApprovalAnswer) => Promise<unknown>;
  /** Withdraws the request. Without this, the card does not offer to. */
  onWithdraw?: (() => Promise<unknown>) | undefined;
  /** Replacements for the card's English text. */
  texts?: Partial<typeof ENGLISH> | undefined;
  /** The locale of the times. The default is the browser's locale. */
  locale?: Intl.LocalesArgument;
}

/** The state of a confirmation card that each state of a request looks like. */
const LOOKS: Record<Approval["state"], QuestionState> = {
  pending: "waiting",
  approved: "accepted",
  done: "accepted",
  failed: "lapsed",
  declined: "declined",
  withdrawn: "declined",
  expired: "lapsed",
};

/** The server's limit on the length of a reason. */
const LONGEST_REASON = 500;

/**
 * Shows what an approval request would do, who made it and what became of it, with the buttons that
 * this user may press.
 *
 * ```tsx
 * const { approval, answer, withdraw } = useApproval("/teams/acme/actions", id);
 * return approval && <ApprovalCard approval={approval} onAnswer={answer} onWithdraw={withdraw} />;
 * ```
 *
 * The buttons ignore input for a moment after they appear or move. `enact-client/copilot.css` has
 * styles for the card.
 */
export function ApprovalCard(props: Props): ReactNode {
  // A typed reason or an error must not carry over to another request.
  return <Request key={props.approval.id} {...props} />;
}

function Request({ approval, onAnswer, onWithdraw, locale, texts: given }: Props): ReactNode {
  const { state, card, requester, approver, error, can_answer: canAnswer } = approval;
  const text = (name: keyof typeof ENGLISH): string => given?.[name] ?? ENGLISH[name] ?? name;
  const withdraw = approval.can_withdraw && !canAnswer ? onWithdraw : undefined;
  const link = ownLink(approval.link);

  const reasonId = useId();
  const [reason, setReason] = useState("");
  const [isSending, setSending] = useState(false);
  const [failure, setFailure] = useState<Error>();
  // State is updated only at the next render, which can come after a second click.
  const press = useRef<"none" | "sending" | "sent">("none");

  async function send(work: () => Promise<unknown>): Promise<void> {
    if (press.current === "sending") return;
    press.current = "sending";
    setSending(true);
    setFailure(undefined);

    try {
      await work();
    } catch (thrown) {
      setFailure(thrown instanceof Error ? thrown : new Error(String(thrown)));
    }
    press.current = "sent";
    setSending(false);
  }

  // The pressed button is removed, so the focus goes to the text that says what has happened.
  const status = useRef<HTMLParagraphElement>(null);
  const buttons = canAnswer ? "answer" : approval.can_withdraw && "withdraw";
  useEffect(() => {
    const hasLostTheFocus = press.current !== "none" && document.activeElement === document.body;
    if (buttons !== "answer" && hasLostTheFocus) status.current?.focus({ preventScroll: true });
  }, [buttons]);

  function button(value: string, label: string, work: () => Promise<unknown>): ReactNode {
    return (
      <ConfirmButton key={value} type="button" value={value} aria-disabled={isSending} onClick={() => void send(work)}>
        <bdi>{label}</bdi>
      </ConfirmButton>
    );
  }

  // After a lost reply, the request's new state says more than the error does.
  const wasTooLate = failure instanceof ActionError && failure.code === "not-waiting";
  const problem = wasTooLate ? text("notWaiting") : state === "pending" && failure?.message;

  return (
    <div className="enact-approval" data-state={state}>
      <CardFrame card={card} state={LOOKS[state]}>
        <dl className="enact-about">
          <Fact label={text("requester")}>
            <bdi>{requester ? (requester.label ?? requester.id) : text("theApp")}</bdi>
            {approval.model_driven && ` ${text("throughAModel")}`}
          </Fact>
          <Fact label={text("created")}>{time(approval.created_at, locale)}</Fact>
          {state === "pending" && <Fact label={text("expires")}>{time(approval.expires_at, locale)}</Fact>}
          {approver && (
            <Fact label={text("approver")}>
              <bdi>{approver.label ?? approver.id}</bdi>
            </Fact>
          )}
        </dl>
        <p ref={status} className="enact-answer" role="status" tabIndex={-1}>
          <span className="enact-state">{text(canAnswer ? "awaitsYou" : state)}</span>{" "}
          {link && <a href={link}>{text("link")}</a>}
          {error && <bdi className="enact-note">{error.message}</bdi>}
        </p>
        {error?.reason && (
          <blockquote className="enact-text">
            <bdi>{error.reason}</bdi>
          </blockquote>
        )}
        {canAnswer && approval.awaits === "other" && (
          <div className="enact-field">
            <label htmlFor={reasonId}>{text("reason")}</label>
            <input
              id={reasonId}
              dir="auto"
              autoComplete="off"
              maxLength={LONGEST_REASON}
              value={reason}
              onChange={(event) => setReason(event.target.value)}
            />
          </div>
        )}
        {(canAnswer || withdraw) && (
          <div className="enact-buttons">
            {withdraw && button("withdraw", text("withdraw"), withdraw)}
            {canAnswer && button("decline", text("decline"), () => onAnswer({ approved: false, reason }))}
            {canAnswer && button("accept", card.labels.approve, () => onAnswer({ approved: true }))}
          </div>
        )}
        {problem && (
          <p className="enact-error" role="alert">
            <bdi>{problem}</bdi>
          </p>
        )}
      </CardFrame>
    </div>
  );
}

function Fact({ label, children }: { label: string; children: ReactNode }): ReactNode {
  return (
    <div>
      <dt>{label}</dt>
      <dd>{children}</dd>
    </div>
  );
}

function time(instant: string, locale: Intl.LocalesArgument): ReactNode {
  const shown = new Date(instant).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" });
  return <time dateTime={instant}>{shown}</time>;
}
