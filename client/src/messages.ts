// Converts the AI SDK's messages into items that a page can render.

import { type Elicitation, type Form, readForm } from "./form.ts";
import { ownLink } from "./link.ts";
import { type Table, asText } from "./table.ts";

/** Why a call did not simply succeed. The server sends this only to a copilot with `details`. */
interface Explanation {
  /** The cause, for your code. A newer server may send causes that are not listed here. */
  reason?:
    | "unknown"
    | "expired"
    | "changed"
    | "not-answered"
    | "not-run"
    | "refused"
    | "awaiting-approval"
    | (string & {})
    | undefined;
  /** The cause, as a sentence in the user's language. */
  note?: string | undefined;
}

/** The status row of one tool call that a copilot made. */
export interface Row extends Explanation {
  action: string;
  label: string;
  /** The state of the call. `ended` means that the turn ended before the call finished. */
  status: "running" | "done" | "refused" | "failed" | "declined" | "ended";
  /**
   * This is `unknown` if the call may or may not have taken effect. Show that in place of `status`,
   * so that the user does not repeat something that has already happened.
   *
   * It is `awaiting-approval` if the call has not run, and will run if another person approves it.
   *
   * It is `awaiting-confirmation` if the call was rolled back in order to show a confirmation card.
   * The card stands in for such a row, so {@link readMessages} leaves the row out.
   */
  outcome?: "unknown" | "awaiting-approval" | "awaiting-confirmation" | undefined;
  /** The approval request in which the call is waiting. Only a copilot with `details` receives it. */
  approval?: { id: string; url: string } | undefined;
  /** The record that the call was about, such as "#18 Ship it". */
  subject?: string | undefined;
  /**
   * The journal entry of a completed call that is not a Read, with which your app can undo the call.
   * Only a copilot with `details` receives it, and only if the app tracks changes.
   */
  entry?: number | undefined;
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
 * before an answer was sent, or that the question expired.
 */
export type QuestionState = "waiting" | "accepted" | "declined" | "lapsed";

/** What a confirmation card and a form have in common. */
interface Question extends Explanation {
  state: QuestionState;
  /**
   * Whether the user's answer is held back until the message's other questions are answered. If the
   * user sends a message first, the answer is never sent, and the state becomes `lapsed`.
   */
  isHeld?: boolean | undefined;
}

/**
 * One piece of a message: text, a status row, a confirmation card, a form or a table.
 *
 * `id` is unique among the message's items of the same type. To answer a card or a form, pass its
 * `id` to `copilot.answer`.
 */
export type Item = { id: string } & (
  | { type: "text"; text: string }
  | { type: "row"; row: Row }
  | ({ type: "card"; card: Card } & Question)
  | ({ type: "form"; form: Form } & Question)
  | { type: "table"; table: Table; action: string; at: string; ref?: string }
);

/** One message of a conversation, as {@link readMessages} returns it. */
export interface Message {
  id: string;
  role: string;
  items: Item[];
  /**
   * The files that the user attached, if there are any. `url` is the path from which the file can be
   * downloaded, or a `data:` URL if the message has just been sent from this page.
   */
  files?: { name: string; mediaType: string; url: string | undefined }[] | undefined;
  /** Why the turn did not finish. The server sends this only to a copilot with `details`. */
  ending?: { reason: "failed" | "stopped" | "interrupted" | (string & {}); note: string } | undefined;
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
  filename?: string | undefined;
  mediaType?: string | undefined;
  url?: string | undefined;
  state?: string | undefined;
  toolCallId?: string | undefined;
  approval?: { approved?: boolean | undefined } | undefined;
}

/** The data of a `data-enact-call` part. */
interface CallDetails extends Explanation {
  subject?: string;
  approval?: Row["approval"];
  entry?: number;
  question?: { state: QuestionState; card?: Card; form?: Pick<Form, "action" | "message"> };
}

/** The types of the parts that together describe one tool call. They all have the call's id. */
const CALL_PARTS = ["data-action", "data-approval", "data-elicitation", "data-enact-call"];

/** The server stores only the message of a form that no longer waits. */
const NO_FIELDS = { fields: [], labels: { accept: "", decline: "", cancel: "" } };

/**
 * Converts the messages of `useChat` into text, status rows, confirmation cards, forms and tables.
 * Custom parts that your app adds are left out.
 */
export function readMessages(messages: readonly RawMessage[]): Message[] {
  return messages.map(({ id, role, parts }, index) => {
    const isLast = index === messages.length - 1;
    const items = parts.flatMap((part, place) => readPart(part, part.id ?? `${place}`, parts, isLast));
    const ending = parts.find((part) => part.type === "data-enact-turn")?.data as Message["ending"];
    const files = parts.filter((part) => part.type === "file").map(readFile);
    return { id, role, items, ...(files.length > 0 && { files }), ...(ending && { ending }) };
  });
}

/** Leaves out a URL that leads to another site, because a page loads an image without asking. */
function readFile({ filename = "", mediaType = "", url = "" }: RawPart): NonNullable<Message["files"]>[number] {
  const isOwn = /^(data:|\/[^/\\\s])/.test(url);
  return { name: filename, mediaType, url: isOwn ? url : undefined };
}

function readPart(part: RawPart, id: string, parts: readonly RawPart[], isLast: boolean): Item[] {
  if (part.type === "text") return part.text ? [{ id, type: "text", text: part.text }] : [];
  if (part.type === "data-view") {
    return [{ ...(part.data as { table: Table; action: string; at: string }), id, type: "table" }];
  }

  // A call's items stand where its first part is, so that a row always follows its own card.
  const ofCall = parts.filter((other) => other === part || other.id === id);
  const isFirst = part === ofCall.find(({ type }) => CALL_PARTS.includes(type));
  return isFirst ? readCall(id, ofCall, readAnswer(id, parts, isLast)) : [];
}

/** Returns a call's card or form, if it has one, and then its status row, if it has one. */
function readCall(id: string, parts: readonly RawPart[], answer: Question): Item[] {
  const dataOf = <Data>(type: string): Data | undefined => parts.find((part) => part.type === type)?.data as Data;
  const { subject, approval, entry, question: stored, ...explanation } = dataOf<CallDetails>("data-enact-call") ?? {};
  const card = dataOf<Card>("data-approval") ?? stored?.card;
  const elicitation = dataOf<Elicitation>("data-elicitation");
  const form = elicitation ? readForm(elicitation) : stored?.form && { ...stored.form, ...NO_FIELDS };

  // The row of a question that has lapsed would only repeat that the call did not run.
  const hasLapsed = stored?.state === "lapsed" && (card ?? form) !== undefined;
  const sentRow = dataOf<Row>("data-action");
  const row = hasLapsed || sentRow?.outcome === "awaiting-confirmation" ? undefined : sentRow;

  // The explanation is given once: on the row, or on the question of a call that has no row.
  const question = { ...(stored ? { state: stored.state } : answer), ...(!row && explanation) };

  const items: Item[] = [];
  if (card) items.push({ id, type: "card", card: readCard(card), ...question });
  else if (form) items.push({ id, type: "form", form, ...question });
  if (row) {
    const details = {
      ...explanation,
      ...(subject && { subject }),
      ...(approval && { approval }),
      ...(entry !== undefined && { entry }),
    };
    items.push({ id, type: "row", row: { ...row, ...details, link: ownLink(row.link) } });
  }
  return items;
}

/** Works out the state of a card or a form from what the user has answered on this page. */
function readAnswer(id: string, parts: readonly RawPart[], isLast: boolean): Question {
  const call = parts.find((part) => part.toolCallId === id);
  const approved = call?.approval?.approved;
  if (approved === undefined) return { state: isLast ? "waiting" : "lapsed" };

  // The answers to a message's questions are sent together, once the last of them is given.
  const state = approved ? "accepted" : "declined";
  const isUnsent = call?.state === "approval-responded" && parts.some((part) => part.state === "approval-requested");
  if (!isUnsent) return { state };
  return isLast ? { state, isHeld: true } : { state: "lapsed" };
}

/**
 * Reads a confirmation card. An unknown property from a newer server is added to the summary as
 * text, so that the user never confirms something that was not shown.
 */
function readCard({ action, effect, title, summary, text, list, labels, ...unknown }: Card): Card {
  const others = Object.entries(unknown).map(([label, value]) => ({ label, value: asText(value) }));
  return { action, effect, title, summary: [...summary, ...others], text, list, labels };
}
