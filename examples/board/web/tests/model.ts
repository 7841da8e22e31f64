// A mock of OpenAI's API, which sends the replies that a test has queued.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { after } from "node:test";

type Call = [name: string, input: object];

export interface Reply {
  words?: string;
  /** The tool calls, or a function that makes them from the body of the request. */
  calls?: Call[] | ((request: string) => Call[]);
  /** After sending its text, the reply waits for this promise before it continues. */
  gate?: Promise<unknown>;
  /** An error status to respond with, in place of a reply. */
  status?: number;
}

export const script: Reply[] = [];

function chunk(choice: object): string {
  return `data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`;
}

const server = createServer(async (request, response) => {
  const body = await text(request);
  const { words: content, calls: planned = [], gate, status } = script.shift() ?? { words: "The script has run out." };
  if (status) return void response.writeHead(status).end();

  response.setHeader("content-type", "text/event-stream");
  if (content) response.write(chunk({ delta: { content } }));
  await gate;

  const calls = typeof planned === "function" ? planned(body) : planned;
  const tool_calls = calls.map(([name, input], index) => ({
    index,
    id: `call_${index}`,
    function: { name, arguments: JSON.stringify(input) },
  }));
  response.end(
    `${chunk({ delta: { tool_calls }, finish_reason: calls.length > 0 ? "tool_calls" : "stop" })}data: [DONE]\n\n`,
  );
});
await once(server.listen(0, "127.0.0.1"), "listening");
after(() => server.close().closeAllConnections());

/** The environment variables that make a board use the mock. */
export const withTheMock = {
  BOARD_MODEL: "mock",
  BOARD_MODEL_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1/`,
};
