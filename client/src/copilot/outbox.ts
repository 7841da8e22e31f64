// Keeps what the user has typed until the server is known to have it.

import type { UIMessage } from "ai";

import { newKey } from "../call.ts";
import { readDraft, writeDraft } from "../drafts.ts";

/** A message that was sent, and that the server may or may not have received. */
interface Outgoing {
  id: string;
  text: string;
  /** The id of the last message that the page showed when this one was sent. */
  after: string | undefined;
}

/** The text in the box and the message in flight. Both are stored as drafts. */
export class Outbox {
  readonly #name: string;
  #text: string;
  #outgoing: Outgoing | undefined;
  /** The last message that did not arrive, which could still be on its way. */
  #missing: Outgoing | undefined;

  constructor(name: string) {
    this.#name = name;
    this.#text = readDraft<string>(`${name}/text`) ?? "";
    this.#outgoing = readDraft<Outgoing>(`${name}/outgoing`);
    this.putBack();
  }

  get isInFlight(): boolean {
    return this.#outgoing !== undefined;
  }

  get text(): string {
    return this.#text;
  }

  set text(text: string) {
    this.#text = text;
    writeDraft(`${this.#name}/text`, text || undefined);
  }

  /**
   * Records that `text` is being sent, and returns the id to send it with. A second attempt gets the
   * id of the first, by which the server can recognize it.
   */
  begin(text: string, shown: readonly UIMessage[]): { id: string; isRetry: boolean } {
    const earlier = this.#missing?.text === text ? this.#missing : undefined;
    const outgoing = earlier ?? { id: newKey(), text, after: shown.at(-1)?.id };

    this.#missing = undefined;
    this.#setOutgoing(outgoing);
    if (this.#text === text) this.text = "";
    return { id: outgoing.id, isRetry: earlier !== undefined };
  }

  /** Forgets the message in flight, once the server has accepted or refused it. */
  end(): void {
    this.#setOutgoing(undefined);
  }

  /** Returns the message in flight to the box, above anything that the user has typed since. */
  putBack(): void {
    const text = this.#outgoing?.text;
    if (text === undefined || this.#text.startsWith(text)) return;
    this.text = this.#text ? `${text}\n${this.#text}` : text;
  }

  /**
   * Looks for the message in flight in the stored conversation, and takes it out of the box if it is
   * there. Returns whether a message is missing.
   */
  reconcile(stored: readonly UIMessage[]): boolean {
    const outgoing = this.#outgoing;
    if (!outgoing) return false;
    this.end();

    if (!hasArrived(outgoing, stored)) {
      this.#missing = outgoing;
      return true;
    }
    if (`${this.#text}\n`.startsWith(`${outgoing.text}\n`)) this.text = this.#text.slice(outgoing.text.length + 1);
    return false;
  }

  #setOutgoing(outgoing: Outgoing | undefined): void {
    this.#outgoing = outgoing;
    writeDraft(`${this.#name}/outgoing`, outgoing);
  }
}

/** The server gives stored messages its own ids, so a message is found by its place and its text. */
function hasArrived({ text, after }: Outgoing, stored: readonly UIMessage[]): boolean {
  // An empty reply is not stored, but its id is the start of the id of the user's message.
  const lastKnown = stored.findLastIndex(({ id }) => after !== undefined && id.startsWith(after));
  return stored
    .slice(lastKnown + 1)
    .some(({ role, parts: [part] }) => role === "user" && part?.type === "text" && part.text === text);
}
