// The scrolling list of the conversation's messages.

import { type ReactNode, memo, use, useEffect, useRef } from "react";

import type { FormValues } from "../form.ts";
import type { Message } from "../messages.ts";
import { MessageView } from "./message-view.tsx";
import { SettingsContext } from "./settings.ts";

interface Props {
  messages: readonly Message[];
  isRunning: boolean;
  /** Whether the messages are known to be the same as on the server. */
  isCurrent: boolean;
  /** What to show if there are no messages. */
  welcome: ReactNode;
  onAnswer: (id: string, answer: boolean | FormValues) => Promise<void>;
}

export const Log = memo(function Log({ messages, isRunning, isCurrent, welcome, onAnswer }: Props): ReactNode {
  const { texts } = use(SettingsContext);
  const log = useRef<HTMLDivElement>(null);

  // The log is laid out from the bottom, so it stays scrolled to the newest message as it grows. If
  // the user has scrolled up, sending a new message scrolls back to the bottom.
  const questions = messages.filter(({ role }) => role === "user").length;
  useEffect(() => void log.current?.scrollTo({ top: 0 }), [questions]);

  return (
    <div ref={log} className="enact-log" role="log" aria-label={texts.conversation} aria-busy={isRunning} tabIndex={0}>
      <div className="enact-messages">
        {messages.map((message) => (
          <MessageView
            key={message.id}
            message={message}
            isCurrent={isCurrent}
            mayBeRunning={message === messages.at(-1) && (isRunning || !isCurrent)}
            onAnswer={onAnswer}
          />
        ))}
        {messages.length === 0 && isCurrent && welcome && <div className="enact-welcome">{welcome}</div>}
        {isRunning && <span className="enact-working" role="img" aria-label={texts.working} />}
      </div>
    </div>
  );
});
