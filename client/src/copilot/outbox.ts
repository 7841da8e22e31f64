// Keeps what the user has typed and attached until the server is known to have it.

import type { UIMessage } from "ai";

import { newKey } from "../call.ts";
import { readDraft, writeDraft } from "../drafts.ts";
import type { AttachedFile, FileTray } from "./file-tray.ts";

/** A message that was sent, and that the server may or may not have received. */
interface Outgoing {
  id: string;
  text: string;
  fileIds?: string[];
  /** The id of the last message that the page showed when this one was sent. */
  after: string | undefined;
}

/** The contents of the box and the message in flight. Their text is stored as drafts. */
export class Outbox {
  readonly #tray: FileTray;
  #name: string;
  #text: string;
  #outgoing: Outgoing | undefined;
  /** The files of the message in flight, unless the page has been reloaded since it was sent. */
  #outgoingFiles: readonly AttachedFile[] = [];
  /** The last message that did not arrive, which could still be on its way. */
  #missing: Outgoing | undefined;

  constructor(name: string, tray: FileTray) {
    this.#name = name;
    this.#tray = tray;
    this.#text = readDraft<string>(`${name}/text`) ?? "";
    this.#outgoing = readDraft<Outgoing>(`${name}/outgoing`);
    this.putBack();
  }

  get isInFlight(): boolean {
    return this.#outgoing !== undefined;
  }

  get hasContents(): boolean {
    return this.#text !== "" || this.#tray.files.length > 0;
  }

  get text(): string {
    return this.#text;
  }

  set text(text: string) {
    this.#text = text;
    writeDraft(`${this.#name}/text`, text || undefined);
  }

  /**
   * Records that `text` and `files` are being sent, and returns their message. A second attempt gets
   * the id of the first, by which the server can recognize it.
   */
  begin(
    text: string,
    files: readonly AttachedFile[],
    shown: readonly UIMessage[],
  ): { message: UIMessage; isRetry: boolean } {
    const fileIds = files.map(({ id }) => id);
    const isRetry = this.#missing?.text === text && (this.#missing.fileIds ?? []).join() === fileIds.join();
    const outgoing = (isRetry && this.#missing) || { id: newKey(), text, fileIds, after: shown.at(-1)?.id };

    this.#missing = undefined;
    this.#setOutgoing(outgoing);
    this.#outgoingFiles = files;
    if (this.#text === text) this.text = "";
    this.#tray.remove(files);
    return { message: { id: outgoing.id, role: "user", parts: partsOf(text, files) }, isRetry };
  }

  /** Forgets the message in flight, once the server has accepted or refused it. */
  end(): void {
    this.#setOutgoing(undefined);
    this.#outgoingFiles = [];
  }

  /** Returns the message in flight to the box, above anything that the user has added since. */
  putBack(): void {
    this.#prepend(this.#outgoing?.text ?? "", this.#outgoingFiles);
  }

  /**
   * Looks for the message in flight in the stored conversation, and takes it out of the box if it is
   * there. Returns whether a message is missing.
   */
  reconcile(stored: readonly UIMessage[]): boolean {
    const outgoing = this.#outgoing;
    const files = this.#outgoingFiles;
    if (!outgoing) return false;
    this.end();

    if (!hasArrived(outgoing, stored)) {
      this.#missing = outgoing;
      return true;
    }
    if (`${this.#text}\n`.startsWith(`${outgoing.text}\n`)) this.text = this.#text.slice(outgoing.text.length + 1);
    this.#tray.remove(files);
    return false;
  }

  /** Stores the drafts under another name. */
  rename(name: string): void {
    writeDraft(`${this.#name}/text`, undefined);
    writeDraft(`${this.#name}/outgoing`, undefined);

    this.#name = name;
    writeDraft(`${name}/text`, this.#text || undefined);
    writeDraft(`${name}/outgoing`, this.#outgoing);
  }

  /** Moves the contents of another box into this one. */
  takeFrom(other: Outbox): void {
    this.#prepend(other.#text, other.#tray.files);
    other.discard();
  }

  discard(): void {
    this.end();
    this.text = "";
    this.#tray.remove(this.#tray.files);
  }

  #prepend(text: string, files: readonly AttachedFile[]): void {
    this.#tray.putBack(files);
    if (!this.#text.startsWith(text)) this.text = this.#text ? `${text}\n${this.#text}` : text;
  }

  #setOutgoing(outgoing: Outgoing | undefined): void {
    this.#outgoing = outgoing;
    writeDraft(`${this.#name}/outgoing`, outgoing);
  }
}

/** Returns the parts that the AI SDK's `sendMessage({ text, files })` would make. */
function partsOf(text: string, files: readonly AttachedFile[]): UIMessage["parts"] {
  const fileParts = files.map(({ name, mediaType, url }) => ({
    type: "file" as const,
    mediaType,
    filename: name,
    url,
  }));
  return text.trim() === "" ? fileParts : [...fileParts, { type: "text", text }];
}

/** The server gives stored messages its own ids, so a message is found by its place and its contents. */
function hasArrived({ text, fileIds = [], after }: Outgoing, stored: readonly UIMessage[]): boolean {
  // An empty reply is not stored, but its id is the start of the id of the user's message.
  const lastKnown = stored.findLastIndex(({ id }) => after !== undefined && id.startsWith(after));

  return stored.slice(lastKnown + 1).some(({ role, parts }) => {
    const storedText = parts.find((part) => part.type === "text")?.text ?? "";
    const storedFiles = parts.filter((part) => part.type === "file");
    return role === "user" && storedText.trim() === text.trim() && storedFiles.length === fileIds.length;
  });
}
