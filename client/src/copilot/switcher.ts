// Decides which of the user's conversations the panel shows.

import type { Features } from "../transcript.ts";
import type { ConversationState, Problem } from "./conversation-state.ts";
import { Conversation } from "./conversation.ts";
import { ConversationGoneError, isUnreadable } from "./failures.ts";
import { readLastOpen, writeLastOpen } from "./last-open.ts";
import { type ConversationKey, type CopilotServer, DEFAULT, UNSAVED } from "./server.ts";

export interface PanelState {
  conversation: Conversation;
  state: ConversationState;
  features: Features;
}

export class Switcher {
  readonly server: CopilotServer;

  /** Every conversation that this page has shown. Each keeps the files that wait in its box. */
  readonly #visited = new Set<Conversation>();
  #shown: Conversation;
  /** The latest conversation that this page has started. */
  #started: Conversation | undefined;
  #rememberedKey: ConversationKey;
  /** This is defined while the panel is open. */
  #listener: ((state: PanelState) => void) | undefined;
  #closeShown: (() => void) | undefined;

  constructor(server: CopilotServer) {
    this.server = server;
    this.#rememberedKey = readLastOpen(server.path);
    this.#shown = this.#rememberedKey === UNSAVED ? this.#blank() : this.#visit(this.#rememberedKey);
  }

  get state(): PanelState {
    return { conversation: this.#shown, state: this.#shown.state, features: this.server.features };
  }

  /** Loads the shown conversation and reports each change. Returns a function that closes it. */
  open(listener: (state: PanelState) => void): () => void {
    this.#listener = listener;
    this.#closeShown = this.#shown.open(() => this.#onChange());

    return () => {
      this.#listener = undefined;
      this.#closeShown?.();
    };
  }

  choose(key: ConversationKey): void {
    const left = this.#shown;
    if (key === left.stored.key) return;

    // The list leaves out an empty default conversation, so the user could not return to its box.
    if (left.stored.key === DEFAULT && left.isEmpty) this.#blank().outbox.takeFrom(left.outbox);
    this.#show(this.#visit(key));
  }

  /** Shows an empty conversation. If the copilot has only one conversation, this clears it. */
  startNew(): void {
    const left = this.#shown;
    if (!this.server.features.conversations) return void left.clear();
    if (left.isEmpty) return;

    const blank = this.#blank();
    if (isUnreadable(left.state.problem?.error)) this.#replaceShown(blank);
    else if (blank !== left) this.#show(blank);
  }

  /** Drops a conversation that the user has deleted. If it is shown, an empty one takes its place. */
  forget(key: ConversationKey): void {
    const deleted = this.#visit(key);
    this.#visited.delete(deleted);

    if (deleted === this.#shown) this.#replaceShown(this.#blank());
    else deleted.outbox.discard();
  }

  #visit(key: ConversationKey): Conversation {
    const conversation = [...this.#visited].find((it) => it.stored.key === key) ?? new Conversation(this.server, key);
    this.#visited.add(conversation);
    return conversation;
  }

  /**
   * Returns a conversation without messages. One whose first message was refused is already on the
   * server, and is used again so that empty conversations do not pile up there.
   */
  #blank(): Conversation {
    const started = this.#started;
    if (started?.isEmpty && this.#visited.has(started)) return started;

    this.#started = this.#visit(UNSAVED);
    return this.#started;
  }

  #show(conversation: Conversation, problem?: Problem): void {
    this.#closeShown?.();
    this.#shown = conversation;
    if (this.#listener) this.#closeShown = conversation.open(() => this.#onChange(), problem);
  }

  /** Shows `next` in place of a conversation that cannot go on, with what was in that one's box. */
  #replaceShown(next: Conversation, problem?: Problem): void {
    // An open conversation would report the change to its box, and be replaced a second time.
    this.#closeShown?.();
    next.outbox.takeFrom(this.#shown.outbox);
    this.#show(next, problem);
  }

  #onChange(): void {
    const shown = this.#shown;
    const { key } = shown.stored;
    const { connection, problem } = shown.state;

    if (connection === "closed" && shown.stored.isGone(problem?.error)) {
      this.#visited.delete(shown);
      return this.#replaceShown(this.#blank(), { ...problem, error: new ConversationGoneError() });
    }

    // The app has turned its list of conversations off since this tab stored its choice.
    if (key === UNSAVED && connection === "open" && !this.server.features.conversations) {
      return this.#replaceShown(this.#visit(DEFAULT), problem);
    }

    if (key !== this.#rememberedKey) writeLastOpen(this.server.path, key);
    this.#rememberedKey = key;
    this.#listener?.(this.state);
  }
}
