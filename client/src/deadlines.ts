// Gives requests a deadline, and reports a broken response as a `NetworkError`.

import { NetworkError } from "./errors.ts";

/**
 * How long a connection may be silent, in milliseconds. By default, the server writes to a stream
 * at least every 15 seconds.
 */
const LONGEST_SILENCE = 40_000;
/**
 * The slowest upload that is waited for, in bytes per millisecond. The server is silent until it has
 * the whole request, and `fetch` does not report an upload's progress.
 */
const SLOWEST_UPLOAD = 32;

/**
 * Wraps `fetch` so that a request fails if the server is silent for too long, before or during its
 * response, or if the device goes offline.
 */
export function withDeadlines(fetch: typeof globalThis.fetch = globalThis.fetch): typeof globalThis.fetch {
  return async (url, init) => {
    const silence = new AbortController();
    const signal = AbortSignal.any(init?.signal ? [init.signal, silence.signal] : [silence.signal]);
    const giveUp = (): void => silence.abort();

    async function inTime<T>(work: Promise<T>, extraTime = 0): Promise<T> {
      const timer = setTimeout(giveUp, LONGEST_SILENCE + extraTime);
      globalThis.addEventListener?.("offline", giveUp);
      try {
        return await work;
      } finally {
        clearTimeout(timer);
        globalThis.removeEventListener?.("offline", giveUp);
      }
    }

    const uploadTime = typeof init?.body === "string" ? init.body.length / SLOWEST_UPLOAD : 0;
    const response = await inTime(fetch(url, { ...init, signal }), uploadTime);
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
