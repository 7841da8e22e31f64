import { ActionError } from "./errors.ts";
import { pause } from "./pause.ts";
import { whilePresent } from "./presence.ts";
import { type Connection, request, requestJson, withJson } from "./request.ts";
import { touch } from "./touches.ts";

export interface FeedOptions extends Connection {
  /** Called if the feed stops for good: the person has signed out, or has lost access. */
  onEnd?: ((error: ActionError) => void) | undefined;
}

interface Changes {
  cursor: string;
  touches: string[];
}

const RECONNECT_AFTER = 1_000;
const POLL_EVERY = 5_000;
const POLLS_BETWEEN_STREAMS = 12;
/** The server's first event comes at once, unless a proxy holds the stream back. */
const FIRST_EVENT_WITHIN = 5_000;
/** The server writes at least every 15 seconds. */
const LONGEST_SILENCE = 40_000;

/**
 * Turns everyone else's writes into touches. `actions` is where the actions are, as in `/teams/acme/actions`.
 * It gives a function that stops the feed.
 *
 * It asks nothing while the tab is hidden or the person is away, so it does not keep a session alive.
 */
export function followChanges(actions: string, { onEnd, ...connection }: FeedOptions = {}): () => void {
  const path = `${actions}/_changes`;
  const life = new AbortController();
  let since: string | null = null;

  function hear({ cursor, touches }: Changes): void {
    // Anything may have changed between the page's own reads and the first cursor.
    touch(since === null ? ["*"] : touches);
    since = cursor;
  }

  /** Gives whether it heard anything. */
  async function stream(signal: AbortSignal, expect: (within: number) => void): Promise<boolean> {
    expect(FIRST_EVENT_WITHIN);
    const query = since === null ? "" : `?since=${encodeURIComponent(since)}`;
    const response = await request(path + query, { ...connection, signal });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let [unfinished, hasHeard] = ["", false];
    for (let chunk; (chunk = (await reader?.read())?.value) !== undefined;) {
      const lines = (unfinished + chunk).split("\n");
      unfinished = lines.pop() ?? "";
      for (const event of lines.filter((line) => line.startsWith("data:"))) {
        hear(JSON.parse(event.slice("data:".length)));
        hasHeard = true;
      }
      if (hasHeard) expect(LONGEST_SILENCE);
    }
    return hasHeard;
  }

  async function poll(signal: AbortSignal, expect: (within: number) => void): Promise<boolean> {
    expect(LONGEST_SILENCE);
    hear(await requestJson(path, withJson({ ...connection, signal }, { since })));
    return true;
  }

  /** Gives whether it worked. One that falls silent is cut off. */
  async function attempt(way: typeof stream, awake: AbortSignal): Promise<boolean> {
    const silence = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    try {
      return await way(AbortSignal.any([awake, silence.signal]), (within) => {
        clearTimeout(timer);
        timer = setTimeout(() => silence.abort(), within);
      });
    } catch (error) {
      if (error instanceof ActionError && [401, 403, 404].includes(error.status) && !awake.aborted) {
        life.abort();
        onEnd?.(error);
      }
      return false;
    } finally {
      clearTimeout(timer);
      silence.abort();
    }
  }

  async function follow(awake: AbortSignal): Promise<void> {
    for (let pollsLeft = 0; !awake.aborted;) {
      if (pollsLeft > 0) {
        pollsLeft--;
        await attempt(poll, awake);
        await pause(POLL_EVERY, awake);
      } else if (await attempt(stream, awake)) {
        await pause(RECONNECT_AFTER, awake);
      } else {
        pollsLeft = POLLS_BETWEEN_STREAMS;
      }
    }
  }

  whilePresent((awake) => void follow(awake), life.signal);
  return () => life.abort();
}
