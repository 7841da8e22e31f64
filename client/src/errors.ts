/** What an error's JSON body can hold. */
interface Problem {
  message?: string;
  code?: string;
  errors?: Record<string, string[]>;
  details?: unknown;
  listing?: string;
}

/** A request that did not go through. Its `message` is fit to show. */
export class ActionError extends Error {
  override readonly name: string = "ActionError";
  /** The HTTP status, or 0 if no answer came. */
  readonly status: number;
  /** Such as `denied`, or a refusal's own. It is `unexpected` for an answer that is not Enact's. */
  readonly code: string;
  /** What a refusal says for programs. */
  readonly details: unknown;
  /** The text that a refusal lists below its message. */
  readonly listing: string | undefined;
  /** What the server's log knows the request by. */
  readonly requestId: string | undefined;

  constructor(problem: Problem, response?: Response, options?: ErrorOptions) {
    super(problem.message ?? `The server gave an unexpected answer (${response?.status}).`, options);
    this.status = response?.status ?? 0;
    this.code = problem.code ?? "unexpected";
    this.details = problem.details;
    this.listing = problem.listing;
    this.requestId = response?.headers.get("x-request-id") ?? undefined;
  }
}

/** No whole answer came, so a write may or may not have happened. */
export class NetworkError extends ActionError {
  override readonly name: string = "NetworkError";

  constructor(cause: unknown) {
    super({ message: "The server could not be reached.", code: "network" }, undefined, { cause });
  }
}

/** A 422: the input is invalid, or was refused on a field. */
export class ValidationError extends ActionError {
  override readonly name: string = "ValidationError";
  /** The messages for each field, by its dotted path. */
  readonly errors: Readonly<Record<string, readonly string[] | undefined>>;

  constructor(problem: Problem, response?: Response) {
    super(problem, response);
    // With no prototype, a field called `constructor` has no errors until it is given some.
    this.errors = Object.assign(Object.create(null), problem.errors);
  }
}

/** A 429. */
export class RateLimitError extends ActionError {
  override readonly name: string = "RateLimitError";
  /** The seconds to wait, if the server said. */
  readonly retryAfter: number | undefined;

  constructor(problem: Problem, response?: Response) {
    super(problem, response);
    const seconds = response?.headers.get("retry-after") ?? "";
    this.retryAfter = /^\d+$/.test(seconds) ? Number(seconds) : undefined;
  }
}

export async function errorOf(response: Response): Promise<ActionError> {
  // A proxy answers with a page, or with JSON of its own.
  const body: Problem | null = await response.json().catch(() => null);
  const problem = typeof body?.message === "string" ? body : {};
  const Kind = { 422: ValidationError, 429: RateLimitError }[response.status] ?? ActionError;
  return new Kind(problem, response);
}
