import type { FormValues, Item, Message } from "enact-client";
import { ActionRow, AskForm, ConfirmCard } from "enact-client/react";
import { Fragment, type ReactNode, useEffect, useRef } from "react";

import type { Team } from "../session.ts";
import { TableView } from "./table-view.tsx";

interface Props {
  team: Team;
  messages: Message[];
  isRunning: boolean;
  onAnswer: (id: string, answer: boolean | FormValues) => Promise<void>;
  /** Content to render after the messages. */
  children: ReactNode;
}

export function Transcript({ team, messages, isRunning, onAnswer, children }: Props): ReactNode {
  const log = useRef<HTMLDivElement>(null);
  const questions = messages.filter(({ role }) => role === "user").length;
  // The log is laid out from the bottom, so it stays scrolled to the newest message as it grows. If
  // the user has scrolled up, sending a new message scrolls back to the bottom.
  useEffect(() => void log.current?.scrollTo({ top: 0 }), [questions]);

  function show(item: Item): ReactNode {
    switch (item.type) {
      case "text":
        return (
          <p className="words" dir="auto">
            {item.text}
          </p>
        );
      case "row":
        return <ActionRow row={item.row} />;
      case "card":
        return <ConfirmCard {...item} onAnswer={(approved) => onAnswer(item.id, approved)} />;
      case "form":
        return <AskForm {...item} onAnswer={(values) => onAnswer(item.id, values)} />;
      case "table":
        return <TableView team={team} view={item} />;
    }
  }

  return (
    <div ref={log} className="log" role="log" aria-label="Conversation" aria-busy={isRunning} tabIndex={0}>
      <div className="messages">
        {messages.map(({ id, role, items }) => (
          <div key={id} className="message" data-role={role}>
            {items.map((item) => (
              <Fragment key={item.type + item.id}>{show(item)}</Fragment>
            ))}
          </div>
        ))}
        {isRunning && <span className="working" role="img" aria-label="Working" />}
        {children}
      </div>
    </div>
  );
}
