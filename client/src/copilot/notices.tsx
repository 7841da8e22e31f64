// Tells the user what the panel is waiting for, and what has gone wrong.

import { type ReactNode, use } from "react";

import type { ConversationState } from "./conversation.ts";
import { SettingsContext } from "./settings.ts";
import { describeError } from "./texts.ts";

interface Props {
  state: ConversationState;
  onReload: () => void;
}

export function Notices({ state, onReload }: Props): ReactNode {
  const { texts } = use(SettingsContext);
  const { connection, isDeliveryUnknown, isStopping, problem } = state;

  const status = [
    connection === "reconnecting" && texts.reconnecting,
    isDeliveryUnknown && texts.deliveryUnknown,
    isStopping && texts.stopping,
  ]
    .filter(Boolean)
    .join(" ");
  const cause = problem?.error !== undefined && describeError(problem.error, texts);
  const consequence = problem?.consequence && texts[problem.consequence];

  return (
    <>
      {/* A screen reader announces a status only if its element was on the page before the text. */}
      <div role="status">{status && <p className="enact-notice">{status}</p>}</div>
      {problem && (
        <div className="enact-notice" data-failed={Boolean(cause)}>
          <p role="alert">
            {cause && <bdi>{cause}</bdi>} {consequence}
          </p>
          {cause && (connection === "closed" || !consequence) && (
            <button type="button" onClick={onReload}>
              {texts.reload}
            </button>
          )}
        </div>
      )}
    </>
  );
}
