// Loads the stored messages of one of a copilot's conversations.

import type { UIMessage } from "ai";

import { type Init, requestJson } from "./request.ts";

/** The files that a copilot accepts in one message. */
export interface AttachmentLimits {
  /** Media types such as `image/png`, and families of them such as `text/*`. */
  media_types: readonly string[];
  max_files: number;
  max_file_bytes: number;
  max_total_bytes: number;
}

/** The optional features that the app has turned on. Only a request for details is told of them. */
export interface Features {
  conversations?: boolean | undefined;
  attachments?: AttachmentLimits | undefined;
}

export interface Transcript extends Features {
  messages: UIMessage[];
}

interface Query {
  details?: boolean | undefined;
  conversation?: string | undefined;
}

/** Returns the query string that the routes of a conversation take, with its `?` unless it is empty. */
export function queryString({ details, conversation }: Query): string {
  const query = new URLSearchParams();
  if (details) query.set("details", "true");
  if (conversation !== undefined) query.set("conversation", conversation);

  const encoded = query.toString();
  return encoded && `?${encoded}`;
}

export function fetchTranscript(path: string, query: Query, init: Init): Promise<Transcript> {
  return requestJson(path + queryString(query), init);
}
