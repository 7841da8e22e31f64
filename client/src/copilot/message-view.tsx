// Shows one message: its text, status rows, cards, forms and tables, and how its turn ended.

import { Fragment, type ReactNode, Suspense, use, useEffect } from "react";

import type { FormValues } from "../form.ts";
import type { Item, Message, Row } from "../messages.ts";
import { ActionRow } from "../react/action-row.tsx";
import { AskForm } from "../react/ask-form.tsx";
import { ConfirmCard } from "../react/confirm-card.tsx";
import { writeDraft } from "../drafts.ts";
import { Boundary } from "./boundary.tsx";
import { Markdown } from "./markdown.tsx";
import { SentFiles } from "./sent-files.tsx";
import { SettingsContext } from "./settings.ts";
import { TableView } from "./table-view.tsx";

interface Props {
  message: Message;
  /** Whether the message is known to be the same as on the server. */
  isCurrent: boolean;
  /** Whether the message's turn may still be adding to it. */
  mayBeRunning: boolean;
  onAnswer: (id: string, answer: boolean | FormValues) => Promise<void>;
}

export function MessageView({ message, isCurrent, mayBeRunning, onAnswer }: Props): ReactNode {
  const { role, items, files, ending } = message;
  const { texts, AfterRow, AfterReply } = use(SettingsContext);

  // A form's values are kept until the server has closed the form, which a row or a reason shows.
  // The form's state does not show it, because the state goes back to waiting if a request fails.
  useEffect(() => {
    const hasRow = (id: string): boolean => items.some((item) => item.type === "row" && item.id === id);
    for (const item of items) {
      if (item.type === "form" && (item.reason || hasRow(item.id))) writeDraft(draftOf(item), undefined);
    }
  }, [items]);

  function show(item: Item): ReactNode {
    const question = { disabled: !isCurrent, onAnswer: (answer: boolean | FormValues) => onAnswer(item.id, answer) };
    switch (item.type) {
      case "text":
        if (role !== "user") return <Markdown text={item.text} footnotes={texts.footnotes} />;
        return (
          <p className="enact-words" dir="auto">
            {item.text}
          </p>
        );
      case "row": {
        const row = isCurrent ? item.row : inDoubt(item.row);
        return (
          <>
            <ActionRow row={row} statuses={texts.rowStatuses} />
            {AfterRow && (
              <Addition>
                <AfterRow row={row} />
              </Addition>
            )}
          </>
        );
      }
      case "card":
        return <ConfirmCard {...item} {...question} states={texts.cardStates} />;
      case "form":
        return <AskForm {...item} {...question} states={texts.formStates} draftName={draftOf(item)} />;
      case "table":
        // The key discards a refresh that was made on this page when the server has a later one.
        return <TableView key={item.at} view={item} />;
    }
  }

  return (
    <div className="enact-message" data-role={role}>
      {files && <SentFiles files={files} />}
      {items.map((item) => (
        <Fragment key={item.type + item.id}>{show(item)}</Fragment>
      ))}
      {ending && (
        <p className="enact-ending" data-reason={ending.reason}>
          <bdi>{ending.note}</bdi>
        </p>
      )}
      {AfterReply && role === "assistant" && !mayBeRunning && (
        <Addition>
          <AfterReply message={message} />
        </Addition>
      )}
    </div>
  );
}

/** Keeps a component of the app from hiding the conversation while it loads, or if it fails. */
function Addition({ children }: { children: ReactNode }): ReactNode {
  return (
    <Boundary fallback={null}>
      <Suspense>{children}</Suspense>
    </Boundary>
  );
}

function draftOf(form: Item): string {
  return `copilot-form/${form.id}`;
}

/** A call that was running when the connection was lost may have ended in any way since. */
function inDoubt(row: Row): Row {
  return row.status === "running" ? { ...row, status: "ended", outcome: "unknown" } : row;
}
