// Lists the user's conversations, and lets the user search them and open one.

import { type ReactNode, use, useEffect, useRef, useState } from "react";

import { ConversationRow } from "./conversation-row.tsx";
import { focusUnlessTouch } from "./focus.ts";
import { Icon } from "./icon.tsx";
import { type ConversationKey, type CopilotServer, type ListedConversation, keyOf } from "./server.ts";
import { SettingsContext } from "./settings.ts";
import { describeError } from "./texts.ts";
import { useConversationList } from "./use-conversation-list.ts";

interface Props {
  id: string;
  server: CopilotServer;
  /** The conversation that the panel has open. */
  current: ConversationKey;
  onChoose: (key: ConversationKey) => void;
  onDeleted: (key: ConversationKey) => void;
}

export function ConversationList({ id, server, current, onChoose, onDeleted }: Props): ReactNode {
  const { texts } = use(SettingsContext);
  const list = useConversationList(server);
  const [search, setSearch] = useState("");

  const root = useRef<HTMLElement>(null);
  const searchField = useRef<HTMLInputElement>(null);
  useEffect(() => focusUnlessTouch(searchField.current), []);

  /** Moves the focus away from a control that is about to be removed. */
  function keepTheFocus(): void {
    root.current?.focus();
    focusUnlessTouch(searchField.current);
  }

  async function remove(conversation: ListedConversation): Promise<void> {
    await list.remove(conversation);
    onDeleted(keyOf(conversation));
    keepTheFocus();
  }

  function tryAgain(): void {
    list.reload();
    keepTheFocus();
  }

  const matches = matching(list.conversations ?? [], search);

  function status(): string | undefined {
    if (list.error !== undefined) return undefined;
    if (!list.conversations) return texts.loadingConversations;
    if (list.conversations.length === 0) return texts.noConversations;
    return matches.length === 0 ? texts.noMatches : undefined;
  }

  return (
    <nav ref={root} id={id} className="enact-conversations" aria-label={texts.conversations} tabIndex={-1}>
      <div className="enact-search">
        <Icon name="search" />
        <input
          ref={searchField}
          type="search"
          aria-label={texts.searchConversations}
          placeholder={texts.searchConversations}
          value={search}
          onChange={(event) => setSearch(event.target.value)}
          onKeyDown={(event) => {
            // Escape clears the search first, and closes the list only if there is none.
            if (event.key !== "Escape" || search === "") return;
            event.preventDefault();
            setSearch("");
          }}
        />
      </div>
      <p className="enact-hint" role="status">
        {status()}
      </p>
      {list.error !== undefined && (
        <div className="enact-notice" data-failed>
          <p role="alert">
            <bdi>{describeError(list.error, texts)}</bdi>
          </p>
          <button type="button" onClick={tryAgain}>
            {texts.tryAgain}
          </button>
        </div>
      )}
      {matches.length > 0 && (
        <ul>
          {matches.map((conversation) => (
            <ConversationRow
              key={conversation.id}
              conversation={conversation}
              isCurrent={keyOf(conversation) === current}
              onChoose={() => onChoose(keyOf(conversation))}
              onRename={(title) => list.rename(conversation, title)}
              onDelete={() => remove(conversation)}
            />
          ))}
        </ul>
      )}
    </nav>
  );
}

/**
 * Returns the conversations whose titles contain every word of `search`, ignoring case. The server
 * sends the whole list, so a search needs no request.
 */
function matching(conversations: readonly ListedConversation[], search: string): ListedConversation[] {
  const words = search.toLowerCase().split(/\s+/);
  return conversations.filter(({ title }) => words.every((word) => title.toLowerCase().includes(word)));
}
