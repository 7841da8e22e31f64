// The state of one conversation in the panel, which is kept the same as on the server.
//
// When a request fails without a clear refusal, the page cannot know what happened. It then never
// repeats the request. It loads the stored conversation until that succeeds, and shows what is there.

import { type ChatTransport, type UIMessage, isToolUIPart } from "ai";

import { APPROVALS_KEY } from "../approval-key.ts";
import { newKey } from "../call.ts";
import { ActionError, NetworkError, RateLimitError } from "../errors.ts";
import type { FormValues } from "../form.ts";
import { readMessages } from "../messages.ts";
import { pause } from "../pause.ts";
import { touch } from "../touches.ts";
import { ObservedChat } from "./chat.ts";
import type { ConversationState, Problem, Progress } from "./conversation-state.ts";
import { isConflict, isUncertain, isUnreadable } from "./failures.ts";
import { type AttachedFile, FileTray } from "./file-tray.ts";
import { type CheckResult, checkOnChanges, openRequests } from "./open-requests.ts";
import { Outbox } from "./outbox.ts";
import { type ConversationKey, type CopilotServer, UNSAVED } from "./server.ts";
import { StoredConversation } from "./stored-conversation.ts";
import { requiringAnEnd } from "./turn-end.ts";

/** The first and the longest delay before an attempt to reconnect, in milliseconds. */
const FIRST_WAIT = 500;
const LONGEST_WAIT = 5_000;
/** After this many attempts, which take about five minutes, the panel waits for the user. */
const MOST_ATTEMPTS = 60;

export class Conversation {
  /** Identifies the conversation on this page. Unlike its key, this stays the same when it is saved. */
  readonly localId = newKey();
  readonly tray = new FileTray(() => this.#update({}));
  readonly outbox: Outbox;
  readonly stored: StoredConversation;

  readonly #chat: ObservedChat;
  #isEmpty: boolean;
  #progress: Progress = { connection: "loading", isStopping: false, problem: undefined };
  /** This is defined while the conversation is open. */
  #listener: (() => void) | undefined;
  /** Aborts the current load, and the stream that it has joined. */
  #loading = new AbortController();
  #attempts = 0;
  /** Settles when the server has answered the request that starts the current turn. */
  #delivery: Promise<unknown> = Promise.resolve();
  /** The calls whose answers may or may not have reached the server. */
  #uncertainAnswers: string[] = [];
  /** Whether the conversation had an open approval request before the current turn. */
  #hadOpenRequests = false;

  constructor(server: CopilotServer, key: ConversationKey) {
    this.stored = new StoredConversation(server, key, () => this.#onSaved());
    this.#isEmpty = key === UNSAVED;
    this.outbox = new Outbox(this.stored.draftName, this.tray);
    this.#chat = new ObservedChat(
      {
        transport: this.#transport(),
        sendAutomaticallyWhen: this.stored.copilot.options.sendAutomaticallyWhen,
        onError: (error) => this.#onTurnError(error),
        onFinish: ({ isAbort, isError }) => this.#onTurnEnd(!isAbort && !isError),
      },
      () => this.#update({}),
    );
  }

  get state(): ConversationState {
    const { messages, isRunning } = this.#chat;
    const isCutOff = ["reconnecting", "closed"].includes(this.#progress.connection);
    const isDeliveryUnknown = isCutOff && (this.outbox.isInFlight || this.#uncertainAnswers.length > 0);
    const box = { text: this.outbox.text, files: this.tray.files, fileRefusals: this.tray.refusals };
    return { ...this.#progress, messages, isRunning, isDeliveryUnknown, ...box };
  }

  /** Whether the conversation is known to have no messages, and none is on its way. */
  get isEmpty(): boolean {
    return this.#isEmpty && !this.#chat.isRunning && this.#progress.connection !== "closed";
  }

  /**
   * Loads the conversation and reports each change. Returns a function that ends all requests, except
   * for a message that is still on its way.
   */
  open(listener: () => void, problem?: Problem): () => void {
    // A message may have been refused while the user was in another conversation.
    const earlier = this.#progress.problem;
    const isStillUnsent = earlier?.consequence === "messageNotSent" && this.outbox.hasContents;

    this.#listener = listener;
    this.reload(problem ?? (isStillUnsent ? earlier : undefined));

    const life = new AbortController();
    checkOnChanges(() => this.#checkRequests(life.signal), life.signal);

    return () => {
      life.abort();
      this.#listener = undefined;
      this.#loading.abort();
      void this.#leave();
    };
  }

  reload(problem?: Problem): void {
    this.#attempts = 0;
    void this.#load({ connection: "loading", problem });
  }

  type(text: string): void {
    this.outbox.text = text;
    this.#update({});
  }

  send(text: string, files: readonly AttachedFile[] = []): void {
    if (!this.#isIdle) return;

    if (this.#hasHeldAnswer) return this.#update({ problem: { consequence: "messageHeld" } });

    const { message, isRetry } = this.outbox.begin(text, files, this.#chat.messages);
    this.#update({ problem: undefined });

    // A retry is sent as an edit of the first attempt. If that attempt has arrived after all, the
    // server replaces its turn and does not repeat its calls.
    if (isRetry) this.#chat.setMessages((messages) => [...messages, message]);
    void this.#chat.sendMessage(isRetry ? { ...message, messageId: message.id } : message);
  }

  /** Answers a card or a form. Throws if a form's values could not be checked or are invalid. */
  async answer(id: string, answer: boolean | FormValues): Promise<void> {
    this.#update({ problem: undefined });
    try {
      await this.stored.copilot.answer(this.#chat, id, answer);
    } catch (error) {
      if (!this.stored.isOutOfDate(error)) throw error;
      this.#recoverFrom(error);
    }
  }

  async stop(): Promise<void> {
    if (this.#progress.isStopping) return;
    this.#update({ isStopping: true, problem: undefined });

    // A request that overtook the message would find no turn to stop.
    await this.#delivery;
    try {
      if (this.#chat.isRunning) await this.stored.copilot.stop();
      else this.#update({ isStopping: false });
    } catch (error) {
      if (this.#chat.isRunning) this.#update({ isStopping: false, problem: { error, consequence: "notStopped" } });
    }
  }

  async clear(): Promise<void> {
    const { connection, problem } = this.#progress;
    if (!this.#isIdle && !isUnreadable(problem?.error)) return;

    this.#update({ connection: "loading", problem: undefined });
    try {
      await this.stored.copilot.clear(this.#chat);
      this.#announceRequests();
      if (connection === "open") this.#update({ connection });
      else this.reload();
    } catch (error) {
      this.#update({ connection });
      this.#recoverFrom(error);
    }
  }

  get #isIdle(): boolean {
    return this.#progress.connection === "open" && !this.#chat.isRunning;
  }

  get #hasHeldAnswer(): boolean {
    const items = readMessages(this.#chat.messages.slice(-1))[0]?.items ?? [];
    return items.some((item) => "isHeld" in item && item.isHeld);
  }

  #update(change: Partial<Progress>): void {
    this.#progress = { ...this.#progress, ...change };
    this.#listener?.();
  }

  /** Stops listening to the running turn, which goes on without the page once its message has arrived. */
  async #leave(): Promise<void> {
    await this.#delivery;
    if (!this.#listener) await this.#chat.stop();
    if (!this.#listener) this.#chat.setMessages(() => []);
  }

  /** Returns the copilot's transport, extended to notice whether each request has arrived. */
  #transport(): ChatTransport<UIMessage> {
    return {
      resumeStreamIsReplay: true,
      sendMessages: async (request) => {
        const response = this.stored.save().then(() => this.stored.copilot.options.transport.sendMessages(request));
        this.#attempts = 0;
        this.#delivery = response.then(
          () => this.#onDelivered(),
          (error: unknown) => this.#onUndelivered(request.messages.at(-1), error),
        );
        return (await response).pipeThrough(requiringAnEnd());
      },
      reconnectToStream: async (request) => {
        const stream = await this.stored.copilot.options.transport.reconnectToStream(request);
        return stream?.pipeThrough(requiringAnEnd()) ?? null;
      },
    };
  }

  #onSaved(): void {
    this.outbox.rename(this.stored.draftName);
    this.#update({});
  }

  #onDelivered(): void {
    this.#isEmpty = false;
    this.outbox.end();
  }

  #onUndelivered(sent: UIMessage | undefined, error: unknown): void {
    if (sent?.role === "user") {
      this.outbox.putBack();
      const mayBeStored = isUncertain(error) || (isConflict(error) && !isUnreadable(error));
      if (!mayBeStored) {
        this.outbox.end();
        this.#update({ problem: { consequence: "messageNotSent" } });
      }
      this.#chat.setMessages((messages) => messages.filter(({ id }) => id !== sent.id));
    } else if (isUncertain(error)) {
      this.#uncertainAnswers = callsIn(sent, "approval-responded");
    }
  }

  #onTurnError(error: Error): void {
    if (error instanceof ActionError) return this.#recoverFrom(error);

    // The server ends a failed turn with an error, whose text the message already has. Any other
    // error means that the stream could not be read, so the page may be behind the server.
    const isExplained = readMessages(this.#chat.messages.slice(-1))[0]?.ending !== undefined;
    if (!isExplained) void this.#load({ connection: "loading", problem: { error } }, this.#nextWait());
  }

  #onTurnEnd(hasFinished: boolean): void {
    this.#update(hasFinished ? { isStopping: false, problem: undefined } : { isStopping: false });
    this.#announceRequests();
  }

  /**
   * Tells the page that a card may have opened or closed, which the change feed does not report. This
   * also causes a check for the answers that were given elsewhere during the turn.
   */
  #announceRequests(): void {
    const hasOpenRequests = openRequests(this.#chat.messages).length > 0;
    if (hasOpenRequests || this.#hadOpenRequests) touch([APPROVALS_KEY]);
    this.#hadOpenRequests = hasOpenRequests;
  }

  /**
   * Loads the conversation if one of its open requests has changed on the server. Otherwise the
   * messages stay as they are.
   */
  async #checkRequests(signal: AbortSignal): Promise<CheckResult> {
    const shown = this.#chat.messages;
    if (this.#progress.connection === "loading") return "unsettled";
    if (!this.#isIdle) return "skipped";

    // A load would discard a held answer, so only the cards beside that answer can cause one.
    const open = openRequests(this.#hasHeldAnswer ? shown.slice(-1) : shown);
    if (open.length === 0) return "skipped";

    try {
      const stillOpen = openRequests(await this.stored.messages(signal));
      const hasChanged = open.some((name) => !stillOpen.includes(name));
      if (hasChanged && this.#isIdle && shown === this.#chat.messages) await this.#load({ connection: "loading" });

      // Only a call that awaits approval can end without an invalidation.
      return hasChanged || stillOpen.some((name) => name.startsWith("row")) ? "unsettled" : "settled";
    } catch {
      // The user did not ask for this check, so its failure is not shown.
      return "unsettled";
    }
  }

  /** Shows why a request failed, and loads the conversation if the page may be out of date. */
  #recoverFrom(error: unknown): void {
    const problem = { ...this.#progress.problem, error };
    if (isUncertain(error))
      void this.#load({ connection: "reconnecting", problem: undefined }, this.#nextWait(), error);
    else if (this.stored.isOutOfDate(error)) void this.#load({ connection: "loading", problem });
    else this.#update({ problem });
  }

  #nextWait(): number {
    return Math.min(FIRST_WAIT * 2 ** this.#attempts++, LONGEST_WAIT);
  }

  /**
   * Shows the stored conversation after `wait` milliseconds, and joins its turn if one is running.
   * `cause` is the failure that left the page unsure of what happened.
   */
  async #load(meanwhile: Partial<Progress>, wait = 0, cause?: unknown): Promise<void> {
    this.#loading.abort();
    if (!this.#listener) return;
    if (this.#attempts > MOST_ATTEMPTS) {
      return this.#update({ connection: "closed", problem: { error: cause ?? meanwhile.problem?.error } });
    }

    const { signal } = (this.#loading = new AbortController());
    this.#update(meanwhile);
    await this.#delivery;
    await this.#chat.stop();
    await pause(wait, signal);

    try {
      signal.throwIfAborted();
      await this.stored.load(this.#chat, signal, cause !== undefined);
      this.#onLoaded(cause);
    } catch (error) {
      if (signal.aborted) return;
      if (isUncertain(error) || error instanceof RateLimitError) {
        return this.#load({ connection: "reconnecting" }, this.#nextWait(), error);
      }
      this.#loading.abort();
      this.#update({ connection: "closed", problem: { ...this.#progress.problem, error } });
    }
  }

  /** Says which of the user's requests, if any, turned out not to have arrived. */
  #onLoaded(cause: unknown): void {
    const { messages } = this.#chat;
    this.#isEmpty = messages.length === 0;

    const waiting = callsIn(messages.at(-1), "approval-requested");
    const isAnswerMissing = this.#uncertainAnswers.splice(0).some((id) => waiting.includes(id));
    const isMessageMissing = this.outbox.reconcile(messages);

    let { problem } = this.#progress;
    const error = problem?.error ?? cause;
    if (isAnswerMissing) problem = { error, consequence: "answerNotSent" };
    if (isMessageMissing) {
      // The outage is over, and the user needs to know only that the message can be sent now.
      problem = { error: error instanceof NetworkError ? undefined : error, consequence: "messageNotSent" };
    }
    this.#update({ connection: "open", problem });
    this.#hadOpenRequests = openRequests(messages).length > 0;

    // The page has missed the rows that would have told it which data has changed.
    if (cause !== undefined) touch(["*"]);
  }
}

/** Returns the ids of the message's tool calls that are in `state`. */
function callsIn(message: UIMessage | undefined, state: "approval-requested" | "approval-responded"): string[] {
  return message?.parts.flatMap((part) => (isToolUIPart(part) && part.state === state ? part.toolCallId : [])) ?? [];
}
