// The routes of one copilot, as the panel calls them. Every request has a deadline.

import type { UIMessage } from "ai";

import { withDeadlines } from "../deadlines.ts";
import { type Copilot, type CopilotOptions, createPreset } from "../preset.ts";
import { type Connection, requestJson, withJson } from "../request.ts";
import { type Features, type Transcript, fetchTranscript } from "../transcript.ts";
import type { ObservedChat } from "./chat.ts";
import { detailOf, isNotFound, isUnreadable } from "./failures.ts";

/** The id of a conversation, or one of the two names below. An id is hexadecimal, so it is neither. */
export type ConversationKey = string;
/** The conversation that the server uses for a request that names none. */
export const DEFAULT: ConversationKey = "default";
/** A conversation that exists only on the page, until the user sends its first message. */
export const UNSAVED: ConversationKey = "unsaved";

/** One entry in the user's list of conversations. */
export interface ListedConversation {
  id: string;
  title: string;
  default: boolean;
  updated_at: string;
}

export function keyOf(listed: ListedConversation): ConversationKey {
  return listed.default ? DEFAULT : listed.id;
}

export class CopilotServer {
  /** The options for the next request. */
  options: CopilotOptions = {};

  readonly path: string;
  #features: Features = {};
  #hasToldFeatures = false;

  constructor(path: string) {
    this.path = path;
  }

  get features(): Features {
    return this.#features;
  }

  /** Whether a transcript has arrived, without which {@link features} is incomplete. */
  get hasToldFeatures(): boolean {
    return this.#hasToldFeatures;
  }

  copilot(key: ConversationKey): Copilot {
    const options = { ...this.options, ...this.#connection, ...queryOf(key), attachments: true };
    return createPreset(this.path, options, (transcript) => this.#noteFeatures(transcript));
  }

  /** Shows a stored conversation in `chat`, and joins its turn if one is running. */
  async load(key: ConversationKey, chat: ObservedChat, signal: AbortSignal): Promise<void> {
    try {
      await this.copilot(key).load(chat, signal);
    } catch (error) {
      this.#noteFailure(error);
      throw error;
    }
  }

  /** Returns a conversation's stored messages. */
  async messages(key: ConversationKey, signal: AbortSignal): Promise<UIMessage[]> {
    const transcript = await fetchTranscript(this.path, queryOf(key), { ...this.#connection, signal });
    this.#noteFeatures(transcript);
    return transcript.messages;
  }

  /** Reads the features from the default conversation, unless that conversation is unreadable. */
  async askForFeatures(signal: AbortSignal): Promise<void> {
    try {
      await this.messages(DEFAULT, signal);
    } catch (error) {
      this.#noteFailure(error);
      if (!isUnreadable(error)) throw error;
    }
  }

  /** Returns all of the user's conversations, with the most recently used first. */
  async list(signal: AbortSignal): Promise<ListedConversation[]> {
    const init = { ...this.#connection, signal };
    const { conversations } = await requestJson<{ conversations: ListedConversation[] }>(this.#listPath, init);
    return conversations;
  }

  create(): Promise<ListedConversation> {
    return requestJson(this.#listPath, withJson(this.#connection, {}));
  }

  rename(id: string, title: string): Promise<ListedConversation> {
    return requestJson(this.#pathOf(id), withJson({ ...this.#connection, method: "PATCH" }, { title }));
  }

  /** Deletes a conversation. One that is already gone counts as a success. */
  async delete(id: string): Promise<void> {
    try {
      await requestJson(this.#pathOf(id), { ...this.#connection, method: "DELETE" });
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }

  get #connection(): Connection {
    const { baseUrl, credentials, headers, fetch } = this.options;
    return { baseUrl, credentials, headers, fetch: withDeadlines(fetch) };
  }

  get #listPath(): string {
    return `${this.path}/conversations`;
  }

  #pathOf(id: string): string {
    return `${this.#listPath}/${encodeURIComponent(id)}`;
  }

  #noteFeatures({ conversations, attachments }: Transcript): void {
    this.#features = { conversations, attachments };
    this.#hasToldFeatures = true;
  }

  /** An unreadable conversation has no transcript, so its error says whether there can be others. */
  #noteFailure(error: unknown): void {
    if (!isUnreadable(error)) return;
    this.#features = { ...this.#features, conversations: detailOf(error, "conversations") === true };
  }
}

function queryOf(key: ConversationKey): Pick<CopilotOptions, "details" | "conversation"> {
  return { details: true, conversation: key === DEFAULT ? undefined : key };
}
