// What the panel knows about the conversation that it shows.

import type { UIMessage } from "ai";

import type { FileRefusal } from "./file-checks.ts";
import type { AttachedFile } from "./file-tray.ts";

/** Something that went wrong, and what follows from it for the user. */
export interface Problem {
  error?: unknown;
  consequence?: "messageNotSent" | "answerNotSent" | "messageHeld" | "notStopped";
}

export interface Progress {
  /** `closed` means that the conversation could not be loaded, and the panel has stopped trying. */
  connection: "loading" | "open" | "reconnecting" | "closed";
  isStopping: boolean;
  problem: Problem | undefined;
}

export interface ConversationState extends Progress {
  messages: UIMessage[];
  isRunning: boolean;
  /** Whether a message or an answer was sent, and the server cannot be asked if it arrived. */
  isDeliveryUnknown: boolean;
  /** The text in the box. */
  text: string;
  /** The files in the box. */
  files: readonly AttachedFile[];
  fileRefusals: readonly FileRefusal[];
}
