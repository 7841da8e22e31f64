import { type Elicitation, type Form, readForm } from "./form.ts";
import { ownLink } from "./link.ts";
import { type Table, asText } from "./table.ts";

/** One call that a copilot made. */
export interface Row {
  action: string;
  label: string;
  /** It is `ended` if the turn ended first. */
  status: "running" | "done" | "refused" | "failed" | "declined" | "ended";
  effect?: string | undefined;
  link?: string | undefined;
}

/** What a call would do, for the person to confirm. */
export interface Card {
  action: string;
  effect: string;
  title: string;
  summary: readonly { label: string; value: string }[];
  text?: string | undefined;
  list?: readonly string[] | undefined;
  labels: { approve: string; decline: string };
}

/** A question is `lapsed` once the conversation has gone on without an answer. */
export type QuestionState = "waiting" | "accepted" | "declined" | "lapsed";

/** A piece of a message. `id` is unique among the message's items of its type, and a question is answered by it. */
export type Item = { id: string } & (
  | { type: "text"; text: string }
  | { type: "row"; row: Row }
  | { type: "card"; card: Card; state: QuestionState }
  | { type: "form"; form: Form; state: QuestionState }
  | { type: "table"; table: Table; action: string; at: string; ref?: string }
);

export interface Message {
  id: string;
  role: string;
  items: Item[];
}

/** As much of the AI SDK's `UIMessage` as is read. */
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

/** Reads `useChat`'s messages as words, rows, cards, forms and tables. Parts of the app's own are left out. */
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

/** A block from a newer server joins the summary as text, so that nobody confirms what they were not shown. */
function readCard({ action, effect, title, summary, text, list, labels, ...unknown }: Card): Card {
  const others = Object.entries(unknown).map(([label, value]) => ({ label, value: asText(value) }));
  return { action, effect, title, summary: [...summary, ...others], text, list, labels };
}
