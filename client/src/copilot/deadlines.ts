// Gives the panel's requests a deadline, and reports a broken response as a `NetworkError`.

import type { UIMessageChunk } from "ai";

import { NetworkError } from "../errors.ts";

/**
 * How long a connection may be silent, in milliseconds. By default, the server writes to a stream
 * at least every 15 seconds.
 */
const LONGEST_SILENCE = 40_000;

/**
 * Wraps `fetch` so that a request fails if the server is silent for too long, before or during its
 * response, or if the device goes offline.
 */
export function withDeadlines(fetch: typeof globalThis.fetch = globalThis.fetch): typeof globalThis.fetch {
  return async (url, init) => {
    const silence = new AbortController();
    const signal = AbortSignal.any(init?.signal ? [init.signal, silence.signal] : [silence.signal]);
    const giveUp = (): void => silence.abort();

    async function inTime<T>(work: Promise<T>): Promise<T> {
      const timer = setTimeout(giveUp, LONGEST_SILENCE);
      globalThis.addEventListener?.("offline", giveUp);
      try {
        return await work;
      } finally {
        clearTimeout(timer);
        globalThis.removeEventListener?.("offline", giveUp);
      }
    }

    const response = await inTime(fetch(url, { ...init, signal }));
    const reader = response.status === 204 ? undefined : response.body?.getReader();
    if (!reader) return response;

    const body = new ReadableStream<Uint8Array>({
      async pull(stream) {
        try {
          const { done, value } = await inTime(reader.read());
          if (done) stream.close();
          else stream.enqueue(value);
        } catch (cause) {
          throw init?.signal?.aborted ? cause : new NetworkError(cause);
        }
      },
      cancel: (reason) => reader.cancel(reason),
    });
    return new Response(body, response);
  };
}

/**
 * Returns a stream that fails if a turn ends without its last chunk. A proxy may close a response
 * cleanly after it has lost the server, which the AI SDK would take for the end of the turn.
 */
export function requiringAnEnd(): TransformStream<UIMessageChunk, UIMessageChunk> {
  let hasEnded = false;
  return new TransformStream({
    transform(chunk, stream) {
      hasEnded ||= chunk.type === "finish" || chunk.type === "error";
      stream.enqueue(chunk);
    },
    flush() {
      if (!hasEnded) throw new NetworkError("The stream ended before the turn did.");
    },
  });
}
