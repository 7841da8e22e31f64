// Connects a chat of the AI SDK to one conversation with an Enact copilot.

import {
  type ChatTransport,
  DefaultChatTransport,
  type UIMessage,
  type UIMessageChunk,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
} from "ai";

import { ActionError } from "./errors.ts";
import type { FormValues } from "./form.ts";
import { ownLink } from "./link.ts";
import { type Connection, request, withHeaders, withJson } from "./request.ts";
import { touch } from "./touches.ts";
import { type Transcript, fetchTranscript, queryString } from "./transcript.ts";

type Part = UIMessage["parts"][number];

/** The options of `createCopilot`. */
export interface CopilotOptions extends Connection {
  /** Returns the path of the page that the user is on, for a copilot that declares pages. */
  page?: (() => string) | undefined;
  /**
   * Navigates to the link of an action that declares `follow_link`. The function receives only URLs
   * on the page's own origin.
   */
  onFollow?: ((link: string) => void) | undefined;
  /**
   * Asks the server for the full record of the conversation. Status rows, answered cards and failed
   * turns then survive a reload, and {@link readMessages} gives each its `subject`, `reason` and
   * `note`.
   *
   * ```ts
   * const copilot = createCopilot("/teams/acme/copilot", { details: true });
   * ```
   */
  details?: boolean | undefined;
  /**
   * The id of the conversation to use, for a copilot that lets a user have several. Without it, every
   * request means the user's default conversation.
   *
   * Pass the id to `useChat` too, so that it drops the messages of the previous conversation.
   *
   * ```ts
   * const copilot = createCopilot("/teams/acme/copilot", { conversation });
   * const chat = useChat({ ...copilot.options, id: conversation });
   * ```
   */
  conversation?: string | undefined;
  /**
   * Sends the files of the user's messages, for a copilot that accepts attachments. By default, files
   * are left out of the request.
   */
  attachments?: boolean | undefined;
}

/** The part of `useChat`'s result that a {@link Copilot} uses. */
interface Chat {
  setMessages(change: (messages: UIMessage[]) => UIMessage[]): void;
  resumeStream(options: { metadata: unknown }): Promise<void>;
  addToolApprovalResponse(response: { id: string; approved: boolean }): void | PromiseLike<void>;
}

/** The client for one copilot, which `createCopilot` returns. */
export interface Copilot {
  /** The options to pass to `useChat`. */
  readonly options: {
    transport: ChatTransport<UIMessage>;
    sendAutomaticallyWhen: (chat: { messages: UIMessage[] }) => boolean;
  };
  /** Shows the stored conversation, and rejoins the response if one is still streaming. */
  load(chat: Chat, signal?: AbortSignal): Promise<void>;
  /**
   * Answers a confirmation card or a form. For a card, pass `true` to confirm or `false` to
   * decline. For a form, pass its values, or `false` to decline.
   *
   * If the request that carries the answer fails, `useChat` reports the error, and the card or form
   * waits for an answer again.
   *
   * @throws ValidationError if a form's values are invalid. The form then keeps waiting.
   */
  answer(chat: Chat, id: string, answer: boolean | FormValues): Promise<void>;
  /**
   * Ends the running turn on the server. The `stop` function of `useChat` only stops listening to
   * the turn.
   */
  stop(): Promise<void>;
  /** Deletes the conversation. If the `conversation` option names it, its id is then no longer valid. */
  clear(chat: Chat): Promise<void>;
}

/**
 * Maps the id of each answer that has not been sent yet to the chat that shows the answer.
 *
 * The map is not stored in a `Copilot`, because an app may create a new `Copilot` on each render,
 * while `useChat` keeps using the transport of the first.
 */
const unsentAnswers = new Map<string, Chat>();

/** Implements `createCopilot`. `onTranscript` is called with each transcript before it is shown. */
export function createPreset(
  path: string,
  { page, onFollow, details, conversation, attachments, ...connection }: CopilotOptions,
  onTranscript?: (transcript: Transcript) => void,
): Copilot {
  const query = queryString({ details, conversation });
  const http = new DefaultChatTransport({
    api: path + query,
    fetch: (url, init) => {
      const headers = Object.fromEntries(new Headers(init?.headers));
      return request(String(url), withHeaders({ ...init, ...connection }, headers));
    },
    prepareSendMessagesRequest: ({ messages, trigger, messageId }) => {
      const sent = messages.slice(-1).map((message) => whatIsRead(message, attachments));
      // The id of the previous message tells the server whether it has already stored the message
      // whose response is to be regenerated.
      const previous = trigger === "regenerate-message" ? messages.at(-2) : undefined;
      if (previous) sent.unshift({ id: previous.id, role: previous.role, parts: [] });
      return { body: { messages: sent, trigger, messageId, page: page && { path: page() } } };
    },
  });

  async function showTranscript(chat: Chat, signal?: AbortSignal): Promise<void> {
    const transcript = await fetchTranscript(path, { details, conversation }, { ...connection, signal });
    onTranscript?.(transcript);
    chat.setMessages(() => transcript.messages);
  }

  /** Removes answers whose request failed, so that no card appears accepted when nothing ran. */
  async function takeBack(chat: Chat, answered: string[], error: unknown): Promise<void> {
    chat.setMessages((messages) => messages.map((message) => withoutAnswers(message, answered)));

    // The card or form has expired or was answered already, and only the server knows which.
    if (error instanceof ActionError && error.code === "not-waiting") {
      // If this fails too, the chat reports the first error, which is the one that matters.
      await showTranscript(chat).catch(() => {});
    }
  }

  const transport: ChatTransport<UIMessage> = {
    resumeStreamIsReplay: true,
    sendMessages: async (options) => {
      const answered =
        options.messages.at(-1)?.parts.flatMap((part) => (isAnswered(part) ? part.toolCallId : [])) ?? [];
      const chat = answered.map((id) => unsentAnswers.get(id)).find(Boolean);
      for (const id of answered) unsentAnswers.delete(id);

      try {
        return (await http.sendMessages(options)).pipeThrough(heedingRows(onFollow));
      } catch (error) {
        if (chat) await takeBack(chat, answered, error);
        throw error;
      }
    },
    reconnectToStream: async (options) => {
      const stream =
        options.metadata instanceof ReadableStream ? options.metadata : await http.reconnectToStream(options);
      // A replayed stream follows no links. Otherwise, the page that a link leads to would replay
      // the stream and follow the link again.
      return stream?.pipeThrough(heedingRows()) ?? null;
    },
  };

  return {
    options: { transport, sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses },

    async load(chat, signal) {
      // The stream is opened before the transcript is loaded. In the other order, a turn that ended
      // between the two requests would remain incomplete on the page.
      const running = await http.reconnectToStream({ chatId: "current", abortSignal: signal });
      await showTranscript(chat, signal);
      if (running) void chat.resumeStream({ metadata: running });
    },

    async answer(chat, id, answer) {
      if (typeof answer === "object") {
        const elicitation = { action: "accept", content: answer };
        // `useChat` cannot withdraw an answer, so the server validates the values in a dry run
        // before `useChat` gets them.
        const parts = [{ state: "approval-responded", approval: { id, approved: true }, elicitation }];
        const dryRun = withHeaders(connection, { precognition: "true" });
        await request(path + query, withJson(dryRun, { messages: [{ role: "assistant", parts }] }));
        chat.setMessages((messages) => messages.map((message) => withInCall(message, id, { elicitation })));
      }
      unsentAnswers.set(id, chat);
      await chat.addToolApprovalResponse({ id, approved: answer !== false });
    },

    async stop() {
      await request(`${path}/stop${query}`, { ...connection, method: "POST" });
    },

    async clear(chat) {
      await request(path + query, { ...connection, method: "DELETE" });
      chat.setMessages(() => []);
    },
  };
}

/**
 * Strips a message down to the parts that the server reads: the user's text and files, or the user's
 * answers to cards and forms. The server stores the rest of the conversation itself.
 */
function whatIsRead({ id, role, parts }: UIMessage, withFiles = false): UIMessage {
  const isContent = (part: Part): boolean => part.type === "text" || (withFiles && part.type === "file");
  const isRead = role === "user" ? isContent : isAnswered;
  return { id, role, parts: parts.filter(isRead) };
}

function isAnswered(part: Part): part is Extract<Part, { state: "approval-responded" }> {
  return isToolUIPart(part) && part.state === "approval-responded";
}

/** Returns the message with the tool calls in `ids` waiting for an answer again. */
function withoutAnswers(message: UIMessage, ids: string[]): UIMessage {
  const parts = message.parts.map((part) =>
    isAnswered(part) && ids.includes(part.toolCallId)
      ? { ...part, state: "approval-requested" as const, approval: { id: part.approval.id } }
      : part,
  );
  return { ...message, parts };
}

/** Returns the message with the properties of `more` added to the tool call `id`. */
function withInCall(message: UIMessage, id: string, more: object): UIMessage {
  const parts = message.parts.map((part) =>
    isToolUIPart(part) && part.toolCallId === id ? { ...part, ...more } : part,
  );
  return { ...message, parts };
}

/**
 * Returns a stream that passes every chunk through. For each status row, it invalidates the row's
 * keys, and calls `onFollow` if the row has a link to follow.
 */
function heedingRows(onFollow?: (link: string) => void): TransformStream<UIMessageChunk, UIMessageChunk> {
  return new TransformStream({
    transform(chunk, stream) {
      stream.enqueue(chunk);
      if (chunk.type !== "data-action") return;
      const row = chunk.data as { touches?: string[]; link?: unknown; follow?: boolean };
      touch(row.touches ?? []);
      const link = row.follow && ownLink(row.link);
      if (link) onFollow?.(link);
    },
  });
}
