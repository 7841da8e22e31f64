// The server's side of one conversation. A new conversation is created there only when it is needed,
// so that a user who starts one and sends nothing leaves nothing behind.

import type { UIMessage } from "ai";

import type { Copilot } from "../preset.ts";
import type { ObservedChat } from "./chat.ts";
import { isConflict, isNotFound } from "./failures.ts";
import { type ConversationKey, type CopilotServer, DEFAULT, UNSAVED } from "./server.ts";

export class StoredConversation {
  readonly #server: CopilotServer;
  readonly #onSaved: () => void;
  #key: ConversationKey;

  constructor(server: CopilotServer, key: ConversationKey, onSaved: () => void) {
    this.#server = server;
    this.#key = key;
    this.#onSaved = onSaved;
  }

  get key(): ConversationKey {
    return this.#key;
  }

  get copilot(): Copilot {
    return this.#server.copilot(this.#key);
  }

  /** The name under which the conversation's drafts are stored. */
  get draftName(): string {
    const name = `copilot${this.#server.path}`;
    return this.#key === DEFAULT ? name : `${name}/${this.#key}`;
  }

  /** Creates the conversation on the server, if it exists only on the page. */
  async save(): Promise<void> {
    if (this.#key !== UNSAVED) return;

    this.#key = (await this.#server.create()).id;
    this.#onSaved();
  }

  /**
   * Shows the stored messages in `chat`, and joins the turn if one is running. An unsaved conversation
   * has neither, so it makes a request only to learn the features, or that an outage is over.
   */
  async load(chat: ObservedChat, signal: AbortSignal, wasCutOff: boolean): Promise<void> {
    const server = this.#server;

    if (this.#key === UNSAVED) {
      if (wasCutOff || !server.hasToldFeatures) await server.askForFeatures(signal);
      if (server.hasToldFeatures || !server.features.conversations) return;

      // The default conversation is unreadable, so only this one's transcript can tell the features.
      await this.save();
    }
    await server.load(this.#key, chat, signal);
  }

  messages(signal: AbortSignal): Promise<UIMessage[]> {
    return this.#server.messages(this.#key, signal);
  }

  /** Returns whether `error` shows that the conversation has been deleted. */
  isGone(error: unknown): boolean {
    return this.#key !== DEFAULT && this.#key !== UNSAVED && isNotFound(error);
  }

  /** Returns whether `error` shows that the conversation has been changed or deleted elsewhere. */
  isOutOfDate(error: unknown): boolean {
    return isConflict(error) || this.isGone(error);
  }
}
