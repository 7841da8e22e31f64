// Fakes the browser APIs that the root entry point uses, and a network that a test scripts.

import { setImmediate } from "node:timers/promises";
import type { TestContext } from "node:test";

export const ORIGIN = "https://app.test";

export function openPage(origin = ORIGIN): EventTarget & { cookie: string; hidden: boolean; baseURI: string } {
  const document = Object.assign(new EventTarget(), {
    cookie: "NOT-XSRF-TOKEN=other; XSRF-TOKEN=secret",
    hidden: false,
    baseURI: `${origin}/page`,
  });
  Object.assign(globalThis, { document, location: new URL(document.baseURI) });
  return document;
}

export interface Network {
  fetch: typeof fetch;
  requests: Request[];
}

export function network(answer: (request: Request, earlier: number) => Response | Promise<Response>): Network {
  const requests: Request[] = [];
  const fetch = async (url: RequestInfo | URL, init?: RequestInit): Promise<Response> => {
    const request = new Request(url, init);
    return answer(request, requests.push(request) - 1);
  };
  return { fetch, requests };
}

/** Returns a complete stream of server-sent events. */
export function events(...data: object[]): Response {
  return new Response(data.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
}

/** Stops the clock, and returns a function that advances it. Promises settle between its steps. */
export function stopTheClock({ mock }: TestContext): (milliseconds: number) => Promise<void> {
  mock.timers.enable({ apis: ["setTimeout"] });
  return async (milliseconds) => {
    await setImmediate();
    for (let left = milliseconds; left > 0; left -= 250) {
      mock.timers.tick(Math.min(left, 250));
      await setImmediate();
    }
  };
}
