// A copilot's routes in memory, for the tests of the panel's conversations and files.

import type { Features } from "../src/transcript.ts";
import { events, network } from "./page.ts";

export const LIMITS = {
  media_types: ["image/png", "text/*"],
  max_files: 3,
  max_file_bytes: 2048,
  max_total_bytes: 3072,
};

export interface FakeCopilot {
  fetch: typeof fetch;
  /** The messages of each conversation, by its id. The default conversation's id is `d`. */
  stored: Map<string, object[]>;
  /** The method and the path of each request other than a GET. */
  writes: string[];
  /** Answers a request in place of the fake, unless it returns `undefined`. */
  intercept: (request: Request) => Response | undefined | Promise<Response | undefined>;
}

export function refusal(status: number, code: string, details?: object): Response {
  return Response.json({ code, message: `Refused: ${code}.`, details }, { status });
}

export function userMessage(text: string): object {
  return { id: text, role: "user", parts: [{ type: "text", text }] };
}

export function fakeCopilot(features: Features = { conversations: true, attachments: LIMITS }): FakeCopilot {
  const stored = new Map<string, object[]>([["d", [userMessage("Earlier")]]]);
  let created = 0;

  function answerAboutTheList({ method }: Request, id: string | undefined): Response {
    if (method === "GET") return Response.json({ conversations: [...stored.keys()].map(listed) });
    if (id !== undefined) return stored.delete(id) ? new Response(null, { status: 204 }) : refusal(404, "not-found");

    stored.set(`c${++created}`, []);
    return Response.json(listed(`c${created}`), { status: 201 });
  }

  async function answer(request: Request): Promise<Response> {
    const url = new URL(request.url);
    const [, , route, listedId] = url.pathname.split("/");
    if (route === "conversations") return answerAboutTheList(request, listedId);

    const messages = stored.get(url.searchParams.get("conversation") ?? "d");
    if (!messages) return refusal(404, "not-found");
    if (request.method === "DELETE") messages.length = 0;
    if (route !== undefined || request.method === "DELETE") return new Response(null, { status: 204 });
    if (request.method === "GET") return Response.json({ messages, ...features });

    messages.push(...(await request.json()).messages);
    return events({ type: "start", messageId: `m${messages.length}` }, { type: "finish" });
  }

  const { fetch } = network(async (request) => {
    if (request.method !== "GET") fake.writes.push(`${request.method} ${new URL(request.url).pathname}`);
    return (await fake.intercept(request)) ?? answer(request);
  });
  const fake: FakeCopilot = { fetch, stored, writes: [], intercept: () => undefined };
  return fake;
}

function listed(id: string): object {
  return { id, title: `Title ${id}`, default: id === "d", updated_at: "2026-01-15T12:00:00Z" };
}
