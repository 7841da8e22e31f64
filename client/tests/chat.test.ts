// Tests the copilot preset with the AI SDK's own Chat class. The tests of the board's page cover it
// against a real copilot.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";

import { Chat } from "@ai-sdk/react";
import type { UIMessage } from "ai";
import { RateLimitError, ValidationError, onTouch, readMessages } from "enact-client";
import { type CopilotOptions, createCopilot } from "enact-client/ai-sdk";

import { ORIGIN, events, network, openPage } from "./page.ts";

openPage();

function open(answer: Parameters<typeof network>[0], options: CopilotOptions = {}, messages: UIMessage[] = []) {
  const { fetch, requests } = network(answer);
  const copilot = createCopilot("/copilot", { ...options, fetch });
  const chat = Object.assign(new Chat({ ...copilot.options, messages }), {
    setMessages(change: (messages: UIMessage[]) => UIMessage[]): void {
      chat.messages = change(chat.messages);
    },
  });
  return { copilot, chat, requests };
}

function turn(...parts: object[]): Response {
  return events({ type: "start", messageId: "m" }, ...parts, { type: "finish" });
}

function row(link: string, follow = true): object {
  return { type: "data-action", id: link, data: { status: "done", touches: ["tasks"], link, follow } };
}

async function until(holds: () => boolean): Promise<void> {
  while (!holds()) await setImmediate();
}

test("only the newest message is sent, with the page", async () => {
  const { chat, requests } = open(() => turn(), { page: () => "/settings" });
  await chat.sendMessage({ text: "First" });
  await chat.sendMessage({ text: "Second" });
  const id = chat.messages.findLast(({ role }) => role === "user")?.id;
  const messages = [{ id, role: "user", parts: [{ type: "text", text: "Second" }] }];
  assert.deepEqual(await requests[1]?.json(), { messages, trigger: "submit-message", page: { path: "/settings" } });
});

test("regenerating and editing say which message they replace", async () => {
  const question = { id: "u", role: "user", parts: [{ type: "text", text: "Question" }] } satisfies UIMessage;
  const earlier = { id: "e", role: "assistant", parts: [{ type: "text", text: "Earlier" }] } satisfies UIMessage;
  const { chat, requests } = open(() => turn(), {}, [earlier, question]);

  await chat.regenerate();
  const messages = [{ ...earlier, parts: [] }, question];
  assert.deepEqual(await requests[0]?.json(), { messages, trigger: "regenerate-message" });

  await chat.sendMessage({ text: "Question", messageId: "u" });
  assert.deepEqual(await requests[1]?.json(), { messages: [question], trigger: "submit-message", messageId: "u" });
});

test("every request names the conversation", async () => {
  const { copilot, chat, requests } = open(
    ({ method, url }) => {
      if (/stream|stop/.test(url) || method === "DELETE") return new Response(null, { status: 204 });
      return method === "GET" ? Response.json({ messages: [] }) : turn();
    },
    { conversation: "a&b" },
  );
  await copilot.load(chat);
  await chat.sendMessage({ text: "Hi" });
  await copilot.stop();
  await copilot.clear(chat);

  assert.deepEqual(
    requests.map(({ method, url }) => `${method} ${url.replace(`${ORIGIN}/copilot`, "")}`),
    ["GET /current/stream", "GET ", "POST ", "POST /stop", "DELETE "].map((start) => `${start}?conversation=a%26b`),
  );
});

test("a file is sent with its own message, and with no later one, once the app has opted in", async () => {
  const file = {
    type: "file",
    mediaType: "text/plain",
    filename: "a.txt",
    url: "data:text/plain;base64,SGk=",
  } as const;
  const byDefault = open(() => turn());
  await byDefault.chat.sendMessage({ text: "Read this.", files: [file] });
  assert.doesNotMatch((await byDefault.requests[0]?.text()) ?? "base64", /base64/);

  const { chat, requests } = open(() => turn(), { attachments: true });
  await chat.sendMessage({ text: "Read this.", files: [file] });
  await chat.sendMessage({ text: "Thanks." });
  await chat.regenerate();

  const [first = "", ...later] = await Promise.all(requests.map((request) => request.text()));
  assert.deepEqual(JSON.parse(first).messages[0].parts, [file, { type: "text", text: "Read this." }]);
  assert.doesNotMatch(later.join(), /base64/);
  assert.deepEqual(readMessages(chat.messages)[0]?.files, [{ name: "a.txt", mediaType: "text/plain", url: file.url }]);
});

function withCards(...ids: string[]): UIMessage {
  const card = { action: "drop", effect: "destructive", title: "Drop?", summary: [], labels: {} };
  const parts = ids.flatMap((id): UIMessage["parts"] => [
    { type: "tool-drop", toolCallId: id, state: "approval-requested", input: {}, approval: { id } },
    { type: "data-approval", id, data: card },
  ]);
  return { id: "m", role: "assistant", parts };
}

function cardStates(messages: UIMessage[]): string[] {
  return readMessages(messages).flatMap(({ items }) =>
    items.flatMap((item) => (item.type === "card" ? item.state : [])),
  );
}

test("when the request with the answers fails, every card waits again and can be answered", async () => {
  const failures = [
    (): Response => Response.json({ message: "Slow down." }, { status: 429 }),
    (): Response => {
      throw new TypeError("The network is down.");
    },
  ];
  const outputs = ["a", "b"].map((toolCallId) => ({ type: "tool-output-denied", toolCallId }));
  const { copilot, chat, requests } = open((_, earlier) => failures[earlier]?.() ?? turn(...outputs), {}, [
    withCards("a", "b"),
  ]);

  for (const attempt of [1, 2, 3]) {
    assert.deepEqual(cardStates(chat.messages), ["waiting", "waiting"]);
    // An app may answer through a different `Copilot` from the one that made the chat's transport.
    await createCopilot("/copilot").answer(chat, "a", true);
    await copilot.answer(chat, "b", false);
    await until(() => requests.length === attempt && ["error", "ready"].includes(chat.status));
  }
  assert.deepEqual([chat.error, cardStates(chat.messages)], [undefined, ["accepted", "declined"]]);
});

test("a card that the server no longer has is not offered again", async () => {
  const { copilot, chat } = open(
    ({ method }) =>
      method === "GET"
        ? Response.json({ messages: [{ id: "m", role: "assistant", parts: [{ type: "text", text: "Dropped." }] }] })
        : Response.json({ message: "No longer open.", code: "not-waiting" }, { status: 409 }),
    {},
    [withCards("a")],
  );
  await copilot.answer(chat, "a", true);
  await until(() => chat.status === "error");
  assert.deepEqual([chat.error?.message, cardStates(chat.messages)], ["No longer open.", []]);
});

test("a row invalidates its keys, and its link is followed only on this origin", async (t) => {
  const [followed, touched] = [[] as string[], Promise.withResolvers<readonly string[]>()];
  t.after(onTouch(["tasks"], touched.resolve));
  const rows = [row("https://other.test/"), row("javascript:alert(1)"), row("/stay", false), row("/go")];
  const { chat } = open(() => turn(...rows), { onFollow: (link) => followed.push(link) });
  await chat.sendMessage({ text: "Go" });
  assert.deepEqual([followed, await touched.promise], [[`${ORIGIN}/go`], ["tasks"]]);
});

test("a load joins the turn that was running when it began, and follows no link again", async () => {
  const { copilot, chat, requests } = open(
    ({ url }, earlier) => {
      if (!url.endsWith("/stream")) return Response.json({ messages: [{ id: "u", role: "user", parts: [] }] });
      return earlier === 0 ? turn(row("/go")) : new Response(null, { status: 204 });
    },
    { onFollow: () => assert.fail("it followed a replay") },
  );
  await copilot.load(chat);
  await until(() => chat.status === "error" || (chat.status === "ready" && chat.messages.length > 1));
  assert.deepEqual(
    [chat.error, requests.length, readMessages(chat.messages)[1]?.items[0]?.type],
    [undefined, 2, "row"],
  );
});

test("a form's invalid values leave it waiting, and valid ones are all that is sent", async () => {
  const call = {
    type: "tool-add",
    toolCallId: "c",
    state: "approval-requested",
    input: {},
    approval: { id: "c" },
  } as const;
  const { copilot, chat, requests } = open(
    ({ headers }, earlier) => {
      if (earlier === 0) return Response.json({ message: "No.", errors: { title: ["Too long."] } }, { status: 422 });
      if (headers.has("precognition")) return new Response(null, { status: 204 });
      return turn({ type: "tool-output-available", toolCallId: "c", output: {} });
    },
    {},
    [{ id: "m", role: "assistant", parts: [{ type: "text", text: "Earlier words" }, call] }],
  );
  await assert.rejects(copilot.answer(chat, "c", { title: "Wrong" }), ValidationError);
  assert.deepEqual(chat.lastMessage?.parts[1], call);

  await copilot.answer(chat, "c", { title: "Right" });
  await until(() => requests.length === 3);
  const elicitation = { action: "accept", content: { title: "Right" } };
  const answer = { ...call, state: "approval-responded", approval: { id: "c", approved: true }, elicitation };
  const messages = [{ id: "m", role: "assistant", parts: [answer] }];
  assert.deepEqual(await requests[2]?.json(), { messages, trigger: "submit-message", messageId: "m" });
});

test("a refused message is a typed error of the chat", async () => {
  const { chat } = open(() =>
    Response.json({ message: "Slow down." }, { status: 429, headers: { "retry-after": "7" } }),
  );
  await chat.sendMessage({ text: "Hi" });
  assert.ok(chat.error instanceof RateLimitError);
  assert.deepEqual([chat.error.message, chat.error.retryAfter], ["Slow down.", 7]);
});
