// Tests how the panel changes between conversations, in the cases that are hard to time in a browser.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";

import { ConversationGoneError } from "../src/copilot/failures.ts";
import type { AttachedFile } from "../src/copilot/file-tray.ts";
import { CopilotServer, DEFAULT, UNSAVED } from "../src/copilot/server.ts";
import { Switcher } from "../src/copilot/switcher.ts";
import { type FakeCopilot, LIMITS, fakeCopilot, refusal, userMessage } from "./fake-copilot.ts";
import { openPage, stopTheClock } from "./page.ts";

openPage();

const FILE: AttachedFile = { id: "f", name: "a.txt", mediaType: "text/plain", size: 2, url: "data:;base64,SGk=" };

async function open(t: TestContext, fake: FakeCopilot, remembered?: string) {
  const storage = { getItem: () => remembered ?? null, setItem() {}, removeItem() {} };
  Object.defineProperty(globalThis, "sessionStorage", { value: storage, configurable: true });

  const advance = stopTheClock(t);
  const switcher = new Switcher(new CopilotServer("/copilot"));
  switcher.server.options = { fetch: fake.fetch };
  t.after(switcher.open(() => {}));
  await advance(250);

  async function send(text: string, files: AttachedFile[] = []): Promise<void> {
    switcher.state.conversation.send(text, files);
    await advance(250);
  }

  async function choose(key: string): Promise<void> {
    if (key === UNSAVED) switcher.startNew();
    else switcher.choose(key);
    await advance(250);
  }

  const key = (): string => switcher.state.conversation.stored.key;
  return { switcher, advance, send, choose, key };
}

function isTurn({ method, url }: Request): boolean {
  return method === "POST" && !url.includes("/conversations");
}

test("a new conversation is created by its first message, and is used again if that is refused", async (t) => {
  const fake = fakeCopilot();
  const { switcher, send, choose, key } = await open(t, fake);
  await choose(UNSAVED);
  await choose(UNSAVED);
  assert.deepEqual([key(), fake.writes], [UNSAVED, []]);

  fake.intercept = (request) => (isTurn(request) ? refusal(415, "enact-attachment-type") : undefined);
  await send("Hi", [FILE]);
  await choose(DEFAULT);
  assert.deepEqual([switcher.state.state.text, switcher.state.state.files], ["", []]);

  await choose(UNSAVED);
  const { text, files, problem } = switcher.state.state;
  assert.deepEqual([key(), text, files, problem?.consequence], ["c1", "Hi", [FILE], "messageNotSent"]);

  fake.intercept = () => undefined;
  await send("Hi");
  await choose(UNSAVED);
  assert.deepEqual([key(), [...fake.stored.keys()]], [UNSAVED, ["d", "c1"]]);
});

test("a message stays in the box if there are too many conversations", async (t) => {
  const fake = fakeCopilot();
  const { switcher, send, key } = await open(t, fake, UNSAVED);
  fake.intercept = () => refusal(409, "enact-too-many-conversations");
  await send("Hi", [FILE]);

  const { connection, text, files, problem } = switcher.state.state;
  assert.deepEqual([key(), connection, text, files], [UNSAVED, "open", "Hi", [FILE]]);
  assert.match(String(problem?.error), /too-many-conversations/);
});

test("a slow upload is not cut off by the usual deadline, or by a change of conversation", async (t) => {
  const fake = fakeCopilot();
  const { switcher, advance, send, choose } = await open(t, fake);
  const arrival = Promise.withResolvers<undefined>();
  let upload: AbortSignal | undefined;
  fake.intercept = (request) => {
    if (!isTurn(request)) return undefined;
    upload = request.signal;
    return arrival.promise;
  };

  await send("Hi", [{ ...FILE, url: `data:;base64,${"A".repeat(1_000_000)}` }]);
  await choose(UNSAVED);
  await advance(50_000);
  await choose(DEFAULT);
  assert.equal(upload?.aborted, false);

  arrival.resolve(undefined);
  await advance(1_000);
  const { connection, messages, text, files } = switcher.state.state;
  assert.deepEqual([connection, messages.length, text, files], ["open", 2, "", []]);
});

for (const [outcome, hasArrived] of [
  ["leave the box if they arrived", true],
  ["stay in the box if they did not arrive", false],
] as const) {
  test(`after a lost reply, files without text ${outcome}`, async (t) => {
    const fake = fakeCopilot();
    const { switcher, advance, send } = await open(t, fake);
    fake.intercept = async (request) => {
      if (!isTurn(request)) return undefined;
      if (hasArrived) fake.stored.get("d")?.push(...(await request.json()).messages);
      throw new TypeError("Failed to fetch");
    };

    await send("", [FILE]);
    await advance(1_000);
    assert.deepEqual([switcher.state.state.files, fake.writes.length], [hasArrived ? [] : [FILE], 1]);
  });
}

test("a message to a conversation that was deleted elsewhere moves to a new one, unsent", async (t) => {
  const fake = fakeCopilot();
  fake.stored.set("a1", [userMessage("Doomed")]);
  const { switcher, advance, send, key } = await open(t, fake, "a1");
  fake.stored.delete("a1");
  await send("Hi", [FILE]);
  await advance(250);

  const { connection, messages, text, files, problem } = switcher.state.state;
  assert.deepEqual([key(), connection, messages, text, files], [UNSAVED, "open", [], "Hi", [FILE]]);
  assert.ok(problem?.error instanceof ConversationGoneError);
  assert.deepEqual([problem.consequence, fake.writes], ["messageNotSent", ["POST /copilot"]]);
});

test("a tab opens the default conversation if the app has turned the list off", async (t) => {
  const { switcher, advance, key } = await open(t, fakeCopilot({}), "a1");
  await advance(500);
  assert.deepEqual([key(), switcher.state.state.messages.length], [DEFAULT, 1]);
});

test("without a list, a new conversation replaces the only one", async (t) => {
  const fake = fakeCopilot({});
  const { switcher, choose, key } = await open(t, fake);
  await choose(UNSAVED);
  assert.deepEqual([key(), switcher.state.state.messages, fake.writes], [DEFAULT, [], ["DELETE /copilot"]]);
});

test("the text of an empty default conversation, which is not listed, moves to the next new one", async (t) => {
  const fake = fakeCopilot();
  fake.stored.set("d", []).set("a1", [userMessage("Other")]);
  const { switcher, choose } = await open(t, fake);
  switcher.state.conversation.type("Half a thought");

  await choose("a1");
  await choose(UNSAVED);
  assert.equal(switcher.state.state.text, "Half a thought");
});

test("the user can leave an unreadable conversation for one that accepts files", async (t) => {
  const fake = fakeCopilot();
  fake.intercept = ({ url }) =>
    url.includes("conversation") ? undefined : refusal(409, "enact-conversation-unreadable", { conversations: true });
  const { switcher, choose } = await open(t, fake);
  switcher.state.conversation.type("Hello?");

  await choose(UNSAVED);
  const { state, features } = switcher.state;
  assert.deepEqual([state.connection, state.text, features.attachments], ["open", "Hello?", LIMITS]);
});
