// Tests how the panel's conversation recovers from failures that are hard to time in a browser.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";

import { Conversation } from "../src/copilot/conversation.ts";
import { CopilotServer, DEFAULT } from "../src/copilot/server.ts";
import { onTouch, touch } from "../src/touches.ts";
import { events, network, openPage, stopTheClock } from "./page.ts";

openPage();

const START = { type: "start", messageId: "m" };
const FINISH = { type: "finish", finishReason: "stop" };

interface Server {
  isDown: boolean;
  stored: object[];
  /** Answers a POST request. */
  post: (request: Request) => Response | Promise<Response>;
}

async function open(t: TestContext, post: Server["post"]) {
  const server: Server = { isDown: false, stored: [], post };
  const { fetch, requests } = network((request) => {
    if (server.isDown) throw new TypeError("Failed to fetch");
    if (request.method === "POST") return server.post(request);
    if (request.url.includes("/stream")) return new Response(null, { status: 204 });
    return Response.json({ messages: server.stored });
  });

  const advance = stopTheClock(t);
  const copilot = new CopilotServer("/copilot");
  copilot.options = { fetch };
  const conversation = new Conversation(copilot, DEFAULT);
  t.after(conversation.open(() => {}));
  await advance(250);

  const posts = (): Request[] => requests.filter(({ method }) => method === "POST");
  return { conversation, server, requests, posts, advance };
}

function userMessage(id: string, text: string): object {
  return { id, role: "user", parts: [{ type: "text", text }] };
}

/** Returns a turn that starts, and then sends nothing until its request is aborted. */
function silentTurn({ signal }: Request): Response {
  const body = new ReadableStream({
    start(stream) {
      stream.enqueue(new TextEncoder().encode(`data: ${JSON.stringify(START)}\n\n`));
      signal.addEventListener("abort", () => stream.error(signal.reason));
    },
  });
  return new Response(body);
}

test("every request asks for details", async (t) => {
  const { conversation, requests, advance } = await open(t, silentTurn);
  conversation.send("Hi");
  await conversation.stop();
  await advance(250);
  assert.deepEqual(
    requests.map(({ url }) => url.replace(/.*\/copilot/, "")),
    ["/current/stream?details=true", "?details=true", "?details=true", "/stop?details=true"],
  );
});

for (const [name, post, time] of [
  ["ends without its last chunk", () => events(START), 1_000],
  ["falls silent", silentTurn, 41_000],
  ["is a proxy's error page", () => new Response("<html>", { status: 502 }), 1_000],
] as const) {
  test(`if a response ${name}, the stored turn is shown and nothing is sent again`, async (t) => {
    const { conversation, server, posts, advance } = await open(t, post);
    server.stored = [userMessage("m_user", "Hi"), { id: "m", role: "assistant", parts: [] }];
    conversation.send("Hi");
    await advance(time);

    const { connection, messages, text, problem } = conversation.state;
    assert.deepEqual([connection, messages, text, problem, posts().length], ["open", server.stored, "", undefined, 1]);
  });
}

test("a message that did not arrive is offered again, and its retry names the first attempt", async (t) => {
  const { conversation, server, posts, advance } = await open(t, () => events(START, FINISH));
  server.stored = [userMessage("old_user", "Yes")];
  conversation.reload();
  await advance(250);

  server.isDown = true;
  conversation.send("Yes");
  await advance(250);
  assert.ok(conversation.state.isDeliveryUnknown);

  server.isDown = false;
  await advance(1_000);
  assert.deepEqual([conversation.state.text, conversation.state.problem?.consequence], ["Yes", "messageNotSent"]);

  conversation.send("Yes");
  await advance(250);
  const [first, second] = await Promise.all(posts().map((request) => request.json()));
  assert.deepEqual([second.messageId, second.messages], [first.messages[0].id, first.messages]);
  assert.deepEqual([conversation.state.text, conversation.state.problem], ["", undefined]);
});

test("a refused message returns to the box, above what was typed since", async (t) => {
  const { conversation, advance } = await open(t, () => Response.json({ message: "Slow down." }, { status: 429 }));
  conversation.send("First");
  conversation.type("Second");
  await advance(250);

  const { connection, messages, text, problem } = conversation.state;
  assert.deepEqual([connection, messages, text], ["open", [], "First\nSecond"]);
  assert.match(String(problem?.error), /Slow down/);
});

test("reconnecting backs off, gives up after about five minutes, and can be started again", async (t) => {
  const { conversation, server, requests, advance } = await open(t, silentTurn);
  server.isDown = true;
  conversation.reload();
  await advance(60_000);
  assert.equal(conversation.state.connection, "reconnecting");
  assert.ok(requests.length > 10 && requests.length < 20, `${requests.length} requests`);

  await advance(260_000);
  assert.equal(conversation.state.connection, "closed");

  server.isDown = false;
  conversation.reload();
  await advance(250);
  assert.deepEqual([conversation.state.connection, conversation.state.problem], ["open", undefined]);
});

test("Stop waits until the message has arrived, and says so if it fails", async (t) => {
  const arrival = Promise.withResolvers<void>();
  const { conversation, server, posts, advance } = await open(t, (sent) =>
    arrival.promise.then(() => silentTurn(sent)),
  );
  conversation.send("Hi");
  void conversation.stop();
  await advance(250);
  assert.deepEqual([conversation.state.isStopping, posts().length], [true, 1]);

  server.isDown = true;
  arrival.resolve();
  await advance(250);
  assert.deepEqual([conversation.state.isStopping, conversation.state.problem?.consequence], [false, "notStopped"]);
});

const CARD = { action: "delete", effect: "destructive", title: "Delete?", summary: [], labels: {} };

function reply(...parts: object[]): object {
  return { id: "m", role: "assistant", parts };
}

function waitingCard(id: string): object[] {
  const call = { type: "tool-delete", toolCallId: id, state: "approval-requested", input: {}, approval: { id } };
  return [call, { type: "data-approval", id, data: CARD }];
}

function row(id: string, data: object): object {
  return { type: "data-action", id, data: { action: "delete", label: "Delete", ...data } };
}

test("a row that awaits approval is checked after an invalidation until its call has ended", async (t) => {
  const { conversation, server, requests, advance } = await open(t, silentTurn);
  server.stored = [reply(row("c", { status: "ended", outcome: "awaiting-approval" }))];
  conversation.reload();
  conversation.type("Half a thought");
  await advance(250);

  // The call has been approved, and is still running at the first check.
  touch(["_approvals"]);
  await advance(500);
  server.stored = [reply(row("c", { status: "done" }))];
  await advance(2_500);
  assert.deepEqual([conversation.state.messages, conversation.state.text], [server.stored, "Half a thought"]);

  const before = requests.length;
  touch(["_approvals"]);
  await advance(70_000);
  assert.equal(requests.length, before);
});

test("many invalidations cause few checks, and a check that finds no change keeps a held answer", async (t) => {
  const { conversation, server, requests, advance } = await open(t, silentTurn);
  server.stored = [reply(...waitingCard("a"), ...waitingCard("b"))];
  conversation.reload();
  await advance(250);
  await conversation.answer("a", true);

  const [shown, before] = [conversation.state.messages, requests.length];
  for (let touches = 0; touches < 40; touches++) {
    touch(["_approvals"]);
    await advance(250);
  }
  const checks = requests.length - before;
  assert.ok(checks > 1 && checks <= 5, `${checks} checks`);
  assert.equal(conversation.state.messages, shown);

  // The held answer could never be sent once the other card is closed, so its card waits again.
  server.stored = [reply(...waitingCard("a"), row("b", { status: "declined" }))];
  touch(["_approvals"]);
  await advance(3_000);
  assert.deepEqual(conversation.state.messages, server.stored);
});

test("nothing is loaded while a turn streams, and an answer from that time is shown afterwards", async (t) => {
  const arrival = Promise.withResolvers<Response>();
  const { conversation, server, requests, advance } = await open(t, () => arrival.promise);
  server.stored = [reply(row("c", { status: "ended", outcome: "awaiting-approval" }))];
  conversation.reload();
  await advance(250);

  conversation.send("Hi");
  await advance(250);
  const before = requests.length;
  server.stored = [reply(row("c", { status: "done" })), userMessage("n_user", "Hi")];
  touch(["_approvals"]);
  await advance(5_000);
  assert.equal(requests.length, before);

  arrival.resolve(events({ ...START, messageId: "n" }, FINISH));
  await advance(1_000);
  assert.deepEqual(conversation.state.messages, server.stored);
});

test("the page is told when a card opens and when it closes, and not after other turns", async (t) => {
  const turns = [[], [{ type: "data-approval", id: "a", data: CARD }], [], []];
  const { conversation, server, advance } = await open(t, () => {
    const parts = turns.shift() ?? [];
    server.stored = [reply(...parts)];
    return events({ ...START, messageId: `m${turns.length}` }, ...parts, FINISH);
  });

  let touches = 0;
  t.after(onTouch(["_approvals"], () => touches++));
  const counts = [];
  while (turns.length > 0) {
    conversation.send("Hi");
    await advance(1_000);
    counts.push(touches);
  }
  assert.deepEqual(counts, [0, 1, 2, 2]);
});
