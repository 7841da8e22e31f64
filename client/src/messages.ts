// Converts the AI SDK's messages into items that a page can render.

import { type Elicitation, type Form, readForm } from "./form.ts";
import { ownLink } from "./link.ts";
import { type Table, asText } from "./table.ts";

/** The status row of one tool call that a copilot made. */
export interface Row {
  action: string;
  label: string;
  /** The state of the call. `ended` means that the turn ended before the call finished. */
  status: "running" | "done" | "refused" | "failed" | "declined" | "ended";
  effect?: string | undefined;
  link?: string | undefined;
}

/** A confirmation card, which describes what a call would do and asks the user to approve it. */
export interface Card {
  action: string;
  effect: string;
  title: string;
  summary: readonly { label: string; value: string }[];
  text?: string | undefined;
  list?: readonly string[] | undefined;
  labels: { approve: string; decline: string };
}

/**
 * The state of a confirmation card or a form. `lapsed` means that the conversation continued
 * without an answer.
 */
export type QuestionState = "waiting" | "accepted" | "declined" | "lapsed";

/**
 * One piece of a message: text, a status row, a confirmation card, a form or a table.
 *
 * `id` is unique among the message's items of the same type. To answer a card or a form, pass its
 * `id` to `copilot.answer`.
 */
export type Item = { id: string } & (
  | { type: "text"; text: string }
  | { type: "row"; row: Row }
  | { type: "card"; card: Card; state: QuestionState }
  | { type: "form"; form: Form; state: QuestionState }
  | { type: "table"; table: Table; action: string; at: string; ref?: string }
);

/** One message of a conversation, as {@link readMessages} returns it. */
export interface Message {
  id: string;
  role: string;
  items: Item[];
}

/** The part of the AI SDK's `UIMessage` that {@link readMessages} uses. */
interface RawMessage {
  id: string;
  role: string;
  parts: readonly RawPart[];
}

interface RawPart {
  type: string;
  id?: string | undefined;
  text?: string | undefined;
  data?: unknown;
  toolCallId?: string | undefined;
  approval?: { approved?: boolean | undefined } | undefined;
}

/**
 * Converts the messages of `useChat` into text, status rows, confirmation cards, forms and tables.
 * Custom parts that your app adds are left out.
 */
export function readMessages(messages: readonly RawMessage[]): Message[] {
  return messages.map(({ id, role, parts }, index) => {
    const stateOf = (call: string): QuestionState => {
      const approved = parts.find((part) => part.toolCallId === call)?.approval?.approved;
      if (approved !== undefined) return approved ? "accepted" : "declined";
      return index === messages.length - 1 ? "waiting" : "lapsed";
    };
    return { id, role, items: parts.flatMap((part, place) => readPart(part, part.id ?? `${place}`, stateOf) ?? []) };
  });
}

function readPart(
  { type, text, data }: RawPart,
  id: string,
  stateOf: (call: string) => QuestionState,
): Item | undefined {
  switch (type) {
    case "text":
      return text ? { id, type: "text", text } : undefined;
    case "data-action":
      return { id, type: "row", row: { ...(data as Row), link: ownLink((data as Row).link) } };
    case "data-approval":
      return { id, type: "card", card: readCard(data as Card), state: stateOf(id) };
    case "data-elicitation":
      return { id, type: "form", form: readForm(data as Elicitation), state: stateOf(id) };
    case "data-view":
      return { ...(data as { table: Table; action: string; at: string }), id, type: "table" };
    default:
      return undefined;
  }
}

/**
 * Reads a confirmation card. An unknown property from a newer server is added to the summary as
 * text, so that the user never confirms something that was not shown.
 */
function readCard({ action, effect, title, summary, text, list, labels, ...unknown }: Card): Card {
  const others = Object.entries(unknown).map(([label, value]) => ({ label, value: asText(value) }));
  return { action, effect, title, summary: [...summary, ...others], text, list, labels };
}
