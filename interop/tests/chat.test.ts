// Tests the AI SDK's own Chat class against the board's copilot, with a mock of OpenAI's API.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { after, beforeEach, test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { Chat } from "@ai-sdk/react";
import {
  DefaultChatTransport,
  type UIMessage,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  validateUIMessages,
} from "ai";

import { startBoard } from "./board.ts";

interface Reply {
  words?: string;
  call?: [name: string, input: object];
  /** The reply ends only after this promise settles. */
  gate?: Promise<unknown>;
}

const script: Reply[] = [];
const model = createServer(async (request, response) => {
  await once(request.resume(), "end");
  const { words, call, gate } = script.shift() ?? { words: "The script has run out." };
  const send = (delta: object, finish_reason: string | null = null): void => {
    response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
  };
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const content of words?.split(/(?<= )/) ?? []) send({ content });
  await gate;
  if (call)
    send({ tool_calls: [{ index: 0, id: "call_0", function: { name: call[0], arguments: JSON.stringify(call[1]) } }] });
  send({}, call ? "tool_calls" : "stop");
  response.end("data: [DONE]\n\n");
});
await once(model.listen(0, "127.0.0.1"), "listening");
after(() => model.close().closeAllConnections());

const modelUrl = `http://127.0.0.1:${(model.address() as AddressInfo).port}/v1/`;
const board = await startBoard({ BOARD_MODEL: "mock", BOARD_MODEL_URL: modelUrl });
const api = `${board.url}/teams/acme/copilot`;
const signedIn = await fetch(`${board.url}/login`, {
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify({ email: "owner@acme.test", password: "password" }),
});
const cookie = signedIn.headers
  .getSetCookie()
  .map((line) => line.split(";")[0])
  .join("; ");
const headers = { cookie, "x-xsrf-token": /XSRF-TOKEN=([^;]+)/.exec(cookie)?.[1] ?? "" };

beforeEach(async () => assert.equal((await fetch(api, { method: "DELETE", headers })).status, 204));

/** Returns the chat of a tab that has just loaded the page. */
async function openTab(): Promise<Chat<UIMessage>> {
  const { messages } = (await (await fetch(api, { headers })).json()) as { messages: UIMessage[] };
  return new Chat({
    messages: messages.length > 0 ? await validateUIMessages({ messages }) : [],
    transport: new DefaultChatTransport({ api, headers }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
}

function texts(chat: Chat<UIMessage>): string[] {
  return chat.messages.map(({ parts }) => parts.map((part) => (part.type === "text" ? part.text : "")).join(""));
}

function data(chat: Chat<UIMessage>, name: string): Record<string, unknown>[] {
  const parts = chat.messages.flatMap((message) => message.parts).filter((part) => part.type === `data-${name}`);
  return parts.map((part) => (part as { data: Record<string, unknown> }).data);
}

function tool(chat: Chat<UIMessage>): { state: string; toolCallId: string } {
  const part = chat.lastMessage?.parts.findLast(isToolUIPart);
  assert.ok(part, "no call has waited");
  return part;
}

async function until(chat: Chat<UIMessage>, holds: () => boolean): Promise<void> {
  for (let tries = 0; !holds(); tries++) {
    assert.ifError(chat.error);
    assert.ok(tries < 2000, JSON.stringify(chat.messages));
    await setTimeout(10);
  }
}

async function answer(chat: Chat<UIMessage>, approved: boolean, lastWords: string): Promise<void> {
  script.push({ words: lastWords });
  await chat.addToolApprovalResponse({ id: tool(chat).toolCallId, approved });
  await until(chat, () => chat.status === "ready" && texts(chat).at(-1) === lastWords);
}

function tasksCalled(title: string): { id: number }[] {
  const line = ["run", "list-tasks", `search=${title}`, "--as", "owner@acme.test", "--tenant", "acme"];
  return (JSON.parse(board.run(...line)) as { tasks: { id: number }[] }).tasks;
}

test("a plain turn, a tool call and a table, and a reload that has the text and the table", async () => {
  const chat = await openTab();
  script.push({ words: "Hello there 👋" }, { call: ["create-task", { title: "From the copilot" }] });
  script.push({ call: ["task-stats", { measures: ["tasks"], by: ["status"] }] }, { words: "Added and counted." });
  await chat.sendMessage({ text: "Hi" });
  await chat.sendMessage({ text: "Add one, and count." });
  assert.deepEqual(texts(chat), ["Hi", "Hello there 👋", "Add one, and count.", "Added and counted."]);
  assert.deepEqual(data(chat, "action")[0], {
    action: "create-task",
    label: "Added a task",
    status: "done",
    effect: "write",
    touches: ["tasks"],
  });
  assert.equal(tasksCalled("From the copilot").length, 1);

  const [reloaded, [view]] = [await openTab(), data(chat, "view")];
  assert.deepEqual([texts(reloaded), data(reloaded, "view")], [texts(chat), [view]]);
  const refreshed = await fetch(`${board.url}/teams/acme/actions/_views/${String(view?.ref)}`, {
    method: "POST",
    headers,
  });
  assert.deepEqual(await refreshed.json(), view?.table);
});

test("a card that is approved after a reload runs its call", async () => {
  const [first, [task]] = [await openTab(), tasksCalled("From the copilot")];
  script.push({ call: ["delete-task", { task: task?.id }] });
  await first.sendMessage({ text: "Delete it." });
  const summary = [
    { label: "Title", value: "From the copilot" },
    { label: "Status", value: "To do" },
  ];
  assert.deepEqual([data(first, "approval")[0]?.summary, tasksCalled("From the copilot").length], [summary, 1]);

  const chat = await openTab();
  assert.deepEqual(data(chat, "approval"), data(first, "approval"));
  await answer(chat, true, "Deleted.");
  assert.deepEqual(
    [tool(chat).state, chat.messages.length, tasksCalled("From the copilot")],
    ["output-available", 2, []],
  );
});

test("a card that is declined runs nothing", async () => {
  const chat = await openTab();
  script.push({ call: ["email-report", { to: "ops@acme.test", message: "Two\nlines" }] });
  await chat.sendMessage({ text: "Mail it." });
  assert.equal(data(chat, "approval")[0]?.text, "Two\nlines");
  await answer(chat, false, "Not sent.");
  assert.deepEqual([tool(chat).state, data(chat, "action")[0]?.status], ["output-denied", "declined"]);
  assert.ok(!readdirSync(board.directory, { recursive: true }).some((name) => String(name).endsWith(".eml")));
});

test("a form asks only for what is missing, and its answer runs the call", async () => {
  const chat = await openTab();
  script.push({ call: ["create-task", { points: 3 }] });
  await chat.sendMessage({ text: "Add a task." });
  const params = data(chat, "elicitation")[0]?.params as { requestedSchema: { properties: object } };
  assert.deepEqual(Object.keys(params.requestedSchema.properties), ["title"]);
  const elicitation = { action: "accept", content: { title: "From a form" } };
  chat.messages = chat.messages.map((message) => ({
    ...message,
    parts: message.parts.map((part) => (isToolUIPart(part) ? { ...part, elicitation } : part)),
  }));
  await answer(chat, true, "Added.");
  assert.equal(tasksCalled("From a form").length, 1);
});

test("a turn goes on when its tab closes, and another tab resumes it", async () => {
  const [first, held] = [await openTab(), Promise.withResolvers<void>()];
  script.push(
    { words: "One moment. ", gate: held.promise, call: ["create-task", { title: "After the tab closed" }] },
    { words: "Added." },
  );
  void first.sendMessage({ text: "Add a task." });
  await until(first, () => texts(first)[1] === "One moment. ");
  await first.stop();

  const chat = await openTab();
  const resumed = chat.resumeStream();
  await until(chat, () => texts(chat)[1] === "One moment. ");
  held.resolve();
  await resumed;
  assert.deepEqual(
    [texts(chat), tasksCalled("After the tab closed").length],
    [["Add a task.", "One moment. Added."], 1],
  );
  await chat.resumeStream();
  assert.deepEqual([chat.status, chat.messages.length], ["ready", 2]);
});

test("a stop ends the turn and keeps its text", async () => {
  const chat = await openTab();
  script.push({ words: "Let me ", gate: new Promise(() => {}) });
  const sent = chat.sendMessage({ text: "Go on for ever." });
  await until(chat, () => texts(chat)[1] === "Let me ");
  assert.equal((await fetch(`${api}/stop`, { method: "POST", headers })).status, 204);
  await sent;
  assert.deepEqual([chat.status, texts(await openTab())], ["ready", ["Go on for ever.", "Let me "]]);
});

test("regenerating and editing replace the last turn, and show its write without repeating it", async () => {
  const chat = await openTab();
  const call: Reply["call"] = ["create-task", { title: "Only once" }];
  script.push({ call }, { words: "First answer." }, { call }, { words: "Second answer." });
  await chat.sendMessage({ text: "Add a task." });
  await chat.regenerate();
  assert.deepEqual(texts(chat), ["Add a task.", "Second answer."]);
  assert.deepEqual(
    [data(chat, "action").map((row) => row.label), tasksCalled("Only once").length],
    [["Added a task"], 1],
  );

  const reloaded = await openTab();
  assert.deepEqual(texts(reloaded), texts(chat));
  script.push({ words: "Third answer." });
  await reloaded.sendMessage({ text: "Never mind.", messageId: String(reloaded.messages[0]?.id) });
  assert.deepEqual([texts(reloaded), texts(await openTab())], [["Never mind.", "Third answer."], texts(reloaded)]);
});
