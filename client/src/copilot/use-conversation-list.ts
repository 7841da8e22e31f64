// The React hook that loads the user's conversations, and renames and deletes them.

import { useEffect, useState } from "react";

import { ConversationGoneError, isNotFound } from "./failures.ts";
import type { CopilotServer, ListedConversation } from "./server.ts";

interface Loaded {
  /** This is `undefined` until the list has been loaded. */
  conversations?: ListedConversation[] | undefined;
  /** Why the list could not be loaded. */
  error?: unknown;
}

interface ConversationList extends Loaded {
  reload: () => void;
  rename: (conversation: ListedConversation, title: string) => Promise<void>;
  remove: (conversation: ListedConversation) => Promise<void>;
}

/** Loads the list when the component is mounted. `rename` and `remove` throw if their request fails. */
export function useConversationList(server: CopilotServer): ConversationList {
  const [loaded, setLoaded] = useState<Loaded>({});
  const [attempt, setAttempt] = useState(0);

  useEffect(() => {
    const mounted = new AbortController();
    server.list(mounted.signal).then(
      (conversations) => mounted.signal.aborted || setLoaded({ conversations }),
      (error: unknown) => mounted.signal.aborted || setLoaded({ error }),
    );
    return () => mounted.abort();
  }, [server, attempt]);

  /** Puts `replacements` where the conversation `id` is, so that no other row moves. */
  function replace(id: string, replacements: ListedConversation[]): void {
    setLoaded(({ conversations }) => ({
      conversations: conversations?.flatMap((other) => (other.id === id ? replacements : other)),
    }));
  }

  return {
    ...loaded,

    reload() {
      setLoaded({});
      setAttempt(attempt + 1);
    },

    async rename({ id }, title) {
      try {
        replace(id, [await server.rename(id, title)]);
      } catch (error) {
        throw isNotFound(error) ? new ConversationGoneError() : error;
      }
    },

    async remove({ id }) {
      await server.delete(id);
      replace(id, []);
    },
  };
}
