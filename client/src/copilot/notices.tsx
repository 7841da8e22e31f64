// Tells the user what the panel is waiting for, and what has gone wrong.

import { type ReactNode, use } from "react";

import { ConfirmButton } from "../react/confirm-button.tsx";
import type { ConversationState, Problem } from "./conversation-state.ts";
import { ConversationGoneError, budgetResetOf, isOverBudget, isUnreadable } from "./failures.ts";
import { SettingsContext } from "./settings.ts";
import { describeError } from "./texts.ts";

interface Props {
  state: ConversationState;
  onReload: () => void;
  onDelete: () => void;
  /** This is `undefined` if the copilot has only one conversation. */
  onStartNew: (() => void) | undefined;
}

export function Notices(props: Props): ReactNode {
  const { texts } = use(SettingsContext);
  const { connection, isDeliveryUnknown, isStopping, problem } = props.state;

  const status = [
    connection === "reconnecting" && texts.reconnecting,
    isDeliveryUnknown && texts.deliveryUnknown,
    isStopping && texts.stopping,
  ]
    .filter(Boolean)
    .join(" ");

  return (
    <>
      {/* A screen reader announces a status only if its element was on the page before the text. */}
      <div role="status">{status && <p className="enact-notice">{status}</p>}</div>
      {problem && <ProblemNotice {...props} problem={problem} />}
    </>
  );
}

function ProblemNotice({ problem, state, onReload, onDelete, onStartNew }: Props & { problem: Problem }): ReactNode {
  const { texts, locale } = use(SettingsContext);
  const { error } = problem;

  const cause = error !== undefined && describeError(error, texts);
  const consequence = problem.consequence && texts[problem.consequence];
  const resetTime = budgetResetOf(error)?.toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" });

  // Nothing is broken in these two cases, so a reload would change nothing.
  const isFailure = error !== undefined && !isOverBudget(error) && !(error instanceof ConversationGoneError);
  const offersReload = isFailure && !isUnreadable(error) && (state.connection === "closed" || !consequence);

  return (
    <div className="enact-notice" data-failed={isFailure}>
      <p role="alert">
        {cause && <bdi>{cause}</bdi>} {resetTime && `${texts.budgetResets(resetTime)} `}
        {consequence}
      </p>
      {offersReload && (
        <button type="button" onClick={onReload}>
          {texts.reload}
        </button>
      )}
      {isUnreadable(error) && state.connection !== "loading" && (
        <div className="enact-options">
          {onStartNew && (
            <button type="button" onClick={onStartNew}>
              {texts.startAnother}
            </button>
          )}
          <ConfirmButton type="button" onClick={onDelete}>
            {texts.deleteUnreadable}
          </ConfirmButton>
        </div>
      )}
    </div>
  );
}
