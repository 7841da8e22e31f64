// Checks a file against the copilot's limits, so that the user does not wait for a futile upload.

import type { AttachmentLimits } from "../transcript.ts";
import type { CopilotTexts } from "./texts.ts";

/** Why a file was not attached. A `limit` is a number of files or of bytes. */
export type FileRefusal = { name: string } & (
  { reason: "type" | "unreadable" } | { reason: "count" | "size" | "total-size"; limit: number }
);

/**
 * The types that a browser reports reliably. For a text file it may report no type, or one such as
 * `application/vnd.ms-excel`, so the server judges all other files by their content.
 */
const RELIABLE_TYPES = /^(image\/|video\/|audio\/|application\/pdf$)/;

const KILOBYTE = 1024;
const MEGABYTE = 1024 * KILOBYTE;

/** Returns why `file` cannot be sent together with the files in `attached`, if there is a reason. */
export function checkFile(
  { name, type, size }: File,
  attached: readonly { size: number }[],
  limits: AttachmentLimits,
): FileRefusal | undefined {
  const isListed = limits.media_types.some((listed) => listed === type || listed === type.replace(/\/.*/, "/*"));
  if (RELIABLE_TYPES.test(type) && !isListed) return { name, reason: "type" };

  if (size > limits.max_file_bytes) return { name, reason: "size", limit: limits.max_file_bytes };
  if (attached.length >= limits.max_files) return { name, reason: "count", limit: limits.max_files };

  const total = attached.reduce((sum, other) => sum + other.size, size);
  if (total > limits.max_total_bytes) return { name, reason: "total-size", limit: limits.max_total_bytes };

  return undefined;
}

export function describeRefusal(refusal: FileRefusal, texts: CopilotTexts, locale: Intl.LocalesArgument): string {
  // These two characters isolate the name's direction, so that it cannot reorder the sentence.
  const name = `\u2068${refusal.name}\u2069`;

  switch (refusal.reason) {
    case "type":
      return texts.fileTypeRefused(name);
    case "unreadable":
      return texts.fileUnreadable(name);
    case "count":
      return texts.tooManyFiles(name, refusal.limit);
    case "size":
      return texts.fileTooLarge(name, formatSize(refusal.limit, locale));
    case "total-size":
      return texts.filesTooLarge(name, formatSize(refusal.limit, locale));
  }
}

/** Formats a number of bytes as kilobytes or megabytes, such as "5 MB". */
export function formatSize(bytes: number, locale: Intl.LocalesArgument): string {
  const isLarge = bytes >= MEGABYTE;
  const amount = isLarge ? bytes / MEGABYTE : Math.ceil(bytes / KILOBYTE);
  const unit = isLarge ? "megabyte" : "kilobyte";
  return amount.toLocaleString(locale, { style: "unit", unit, maximumFractionDigits: 1 });
}
