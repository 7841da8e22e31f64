// The status of a background job, and what its end means for the call that queued it.

import { type ActionError, errorFor } from "./errors.ts";
import type { Connection } from "./request.ts";
import { withoutBasePath } from "./uri.ts";

/** The status of a call that the server runs in the background. */
export interface Job<Output = unknown> {
  id: string;
  /** The path at which the user who queued the job can read, cancel and answer it. */
  url: string;
  /** The name of the action. */
  action: string;
  /** `waiting` means that the job needs answers to its `questions`. The last three states are final. */
  state: "queued" | "running" | "waiting" | "done" | "failed" | "cancelled";
  /** How far the job has come, if the action has reported that. */
  progress: { done: number; total: number } | null;
  /** The action's output, once the state is `done`. */
  result: Output | null;
  /**
   * Why the job failed. `status` is the HTTP status that a direct call would have had. The `code` is
   * `outcome-unknown` if the job may have had an effect.
   */
  error: {
    status: number;
    code: string;
    message: string;
    errors?: Record<string, string[]>;
    details?: unknown;
    /** Whether a retry with the same idempotency key and input continues after the finished steps. */
    resumable?: boolean;
  } | null;
  /** What the job needs to know. This is empty unless the state is `waiting`. */
  questions: readonly JobQuestion[];
  /** Whether the user has asked to cancel the job. It can still end as `done`. */
  cancel_requested: boolean;
  queued_at: string;
  /** When the server forgets the job, in RFC 3339 format. This is `null` until the job ends. */
  expires_at: string | null;
}

/** A question that a job asks the user who queued it. */
export interface JobQuestion {
  name: string;
  message: string;
  /** The JSON Schema of the answer, which is an object without nested objects. */
  schema: Record<string, unknown>;
}

/** The fields of each answer, by the name of its question. `null` declines to answer. */
export type JobAnswers = Record<string, Record<string, unknown> | null>;

/** Matches a path that ends in a job's id, and that a browser cannot take for another origin. */
const JOB_PATH = /^(\/[^/\\?#\s]+)*\/_jobs\/[\w-]+$/;

const CANCELLED = { status: 409, code: "enact-cancelled", message: "This was cancelled." };

const finalErrors = new WeakSet<object>();

/**
 * Returns the path to request, if `url` is a job's. A page may have taken it from its own query string,
 * and a crafted link must not turn the request that cancels a job into one that deletes a record.
 */
export function jobPath(url: string, { baseUrl }: Connection): string {
  if (!JOB_PATH.test(url)) throw new TypeError(`"${url}" is not the url of a job.`);
  return withoutBasePath(url, baseUrl);
}

/**
 * Returns whether the body of a 202 response is the status of a job of the named action, because a
 * route may also use that status for an ordinary output. The response's headers cannot tell, since a
 * browser hides them from a page on another origin.
 */
export function isJobOf(action: string, body: unknown): boolean {
  const job = body as Partial<Job> | null;
  return job?.action === action && JOB_PATH.test(String(job.url));
}

export function hasEnded({ state }: Job): boolean {
  return state === "done" || state === "failed" || state === "cancelled";
}

/** Builds the error for a job that has ended without an output, as a direct call would throw it. */
export function errorOfJob({ error }: Job): ActionError {
  const problem = error ?? CANCELLED;
  const built = errorFor(problem, new Response(null, { status: problem.status }));
  if (built.code !== "outcome-unknown" && !built.resumable) finalErrors.add(built);
  return built;
}

/**
 * Returns whether the error is that of a job which is known not to have succeeded, and which cannot be
 * continued. Trying again then needs a new idempotency key, because the old one would find the same job.
 */
export function hasUsedUpItsKey(error: Error): boolean {
  return finalErrors.has(error);
}
