// Holds the files that the user has attached to the next message. They are too large to be stored
// as drafts, so they last only as long as the page.

import { newKey } from "../call.ts";
import type { AttachmentLimits } from "../transcript.ts";
import { type FileRefusal, checkFile } from "./file-checks.ts";

export interface AttachedFile {
  id: string;
  name: string;
  mediaType: string;
  size: number;
  /** The content as a `data:` URL, which is empty while the file is being read. */
  url: string;
}

/** How long the browser may take to read a file, in milliseconds. It may be on a network drive. */
const LONGEST_READ = 60_000;

export class FileTray {
  readonly #onChange: () => void;
  #files: readonly AttachedFile[] = [];
  #refusals: readonly FileRefusal[] = [];

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  get files(): readonly AttachedFile[] {
    return this.#files;
  }

  /** Why some of the files that the user chose last were not attached. */
  get refusals(): readonly FileRefusal[] {
    return this.#refusals;
  }

  /** Attaches each file that is within the limits. */
  attach(chosen: readonly File[], limits: AttachmentLimits): void {
    this.#refusals = [];

    for (const file of chosen) {
      const refusal = checkFile(file, this.#files, limits);
      if (refusal) this.#refusals = [...this.#refusals, refusal];
      else void this.#add(file);
    }
    this.#onChange();
  }

  remove(files: readonly AttachedFile[]): void {
    this.#files = this.#without(files);
    this.#refusals = [];
    this.#onChange();
  }

  /** Puts files that have been read in front of the others. */
  putBack(files: readonly AttachedFile[]): void {
    this.#files = [...files.filter(isRead), ...this.#without(files)];
  }

  #without(files: readonly Pick<AttachedFile, "id">[]): AttachedFile[] {
    return this.#files.filter(({ id }) => !files.some((file) => file.id === id));
  }

  /** Reads the file at once, so that the message has what the user chose even if the file changes later. */
  async #add(file: File): Promise<void> {
    const added = { id: newKey(), name: file.name, mediaType: file.type, size: file.size, url: "" };
    this.#files = [...this.#files, added];

    try {
      const url = await readAsDataUrl(file);
      this.#files = this.#files.map((other) => (other === added ? { ...added, url } : other));
    } catch {
      if (!this.#files.includes(added)) return;
      this.#files = this.#without([added]);
      this.#refusals = [...this.#refusals, { name: file.name, reason: "unreadable" }];
    }
    this.#onChange();
  }
}

export function isRead(file: AttachedFile): boolean {
  return file.url !== "";
}

function readAsDataUrl(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    const deadline = setTimeout(() => reader.abort(), LONGEST_READ);

    reader.addEventListener("loadend", () => {
      clearTimeout(deadline);
      if (typeof reader.result === "string") resolve(reader.result);
      else reject(reader.error);
    });
    reader.readAsDataURL(file);
  });
}
