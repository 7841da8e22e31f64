// The AI SDK's chat, with a state that reports its changes. The panel uses this in place of
// `useChat`, because it has to read the current state from asynchronous code.

import { AbstractChat, type ChatInit, type ChatState, type ChatStatus, type UIMessage } from "ai";

export class ObservedChat extends AbstractChat<UIMessage> {
  constructor(init: Omit<ChatInit<UIMessage>, "messages">, onChange: () => void) {
    super({ ...init, state: observedState(onChange) });
  }

  get isRunning(): boolean {
    return this.status === "submitted" || this.status === "streaming";
  }

  setMessages(change: (messages: UIMessage[]) => UIMessage[]): void {
    this.messages = change(this.messages);
  }
}

function observedState(onChange: () => void): ChatState<UIMessage> {
  let status: ChatStatus = "ready";
  let messages: UIMessage[] = [];

  const state: ChatState<UIMessage> = {
    error: undefined,
    get status() {
      return status;
    },
    set status(next) {
      status = next;
      onChange();
    },
    get messages() {
      return messages;
    },
    set messages(next) {
      messages = next;
      onChange();
    },
    pushMessage: (message) => void (state.messages = [...messages, copyOf(message)]),
    popMessage: () => void (state.messages = messages.slice(0, -1)),
    replaceMessage: (index, message) => void (state.messages = messages.with(index, copyOf(message))),
    snapshot: (value) => structuredClone(value),
  };
  return state;
}

/**
 * Copies a message that the SDK goes on changing in place. The data of its parts is shared, so that
 * a chart is not drawn again for each word of the reply.
 */
function copyOf(message: UIMessage): UIMessage {
  return { ...message, parts: message.parts.map((part) => ({ ...part })) };
}
