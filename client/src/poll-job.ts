// Polls a background job until it ends.

import { withDeadlines } from "./deadlines.ts";
import { NetworkError, RateLimitError, isTemporary } from "./errors.ts";
import { type Job, errorOfJob, hasEnded, jobPath } from "./job.ts";
import { pause } from "./pause.ts";
import { type Connection, requestJson } from "./request.ts";
import { touch } from "./touches.ts";

/** The first and the longest delay between two polls, in milliseconds. */
const FIRST_WAIT = 1_000;
const LONGEST_WAIT = 5_000;
/** The factor by which the delay grows after each poll. */
const BACK_OFF = 1.25;
/** How many polls in a row may fail before {@link awaitOutput} gives up. They take about a minute. */
const MOST_FAILURES = 15;

interface Options<Output> extends Connection {
  signal?: AbortSignal | undefined;
  onStatus?: ((job: Job<Output>) => void) | undefined;
}

interface PollOptions<Output> extends Options<Output> {
  /**
   * Called after a failure that may pass, with the number of polls in a row that have failed. Throw
   * from it to stop polling.
   */
  onOutage: (error: Error, failures: number) => void;
}

/**
 * Polls a job, and resolves to its final status.
 *
 * @param from The job's URL, or a status that has just been received. That saves the first request.
 */
export async function pollJob<Output>(
  from: string | Job<Output>,
  { onStatus, onOutage, ...options }: PollOptions<Output>,
): Promise<Job<Output>> {
  const path = jobPath(typeof from === "string" ? from : from.url, options);
  const init = { ...options, fetch: withDeadlines(options.fetch) };

  let job = typeof from === "string" ? undefined : from;
  let wait = job ? FIRST_WAIT : 0;
  let failures = 0;

  while (!job || !hasEnded(job)) {
    if (wait > 0) await pause(wait, options.signal);
    options.signal?.throwIfAborted();
    wait = Math.min(Math.max(wait * BACK_OFF, FIRST_WAIT), LONGEST_WAIT);

    try {
      job = await requestJson<Job<Output>>(path, init);
    } catch (error) {
      options.signal?.throwIfAborted();
      if (!isTemporary(error)) throw error;

      onOutage(error, ++failures);
      if (error instanceof RateLimitError) wait = Math.max(wait, (error.retryAfter ?? 0) * 1_000);
      continue;
    }

    options.signal?.throwIfAborted();
    failures = 0;
    onStatus?.(job);
  }
  return job;
}

/** Follows a job to its end, and resolves to its output or throws its error, as a direct call would. */
export async function awaitOutput<Output>(
  action: { touches: readonly string[] },
  from: string | Job<Output>,
  options: Options<Output>,
): Promise<Output> {
  const job = await pollJob(from, { ...options, onOutage: giveUpEventually });

  // A job that failed or was cancelled may have committed a part of its work.
  touch(action.touches);

  if (job.state !== "done") throw errorOfJob(job);
  return job.result as Output;
}

/**
 * Throws a `NetworkError` even for a 5xx response. The job may still succeed, so the caller must not
 * take the poll's error for the job's.
 */
function giveUpEventually(error: Error, failures: number): void {
  if (failures >= MOST_FAILURES) throw error instanceof NetworkError ? error : new NetworkError(error);
}
