// Calls an action over HTTP, with retries and an idempotency key.

import { NetworkError } from "./errors.ts";
import { pairsOf } from "./pairs.ts";
import { pause } from "./pause.ts";
import { type Connection, requestJson, withHeaders, withJson } from "./request.ts";
import { touch } from "./touches.ts";
import { type Params, uri } from "./uri.ts";

/**
 * Describes one HTTP route of an action. Your app's `typescript` command generates these
 * definitions.
 */
export interface ActionDefinition<Input, Output, RouteParams = Record<never, never>> {
  readonly name: string;
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly effect: "read" | "write" | "destructive" | "external";
  /** The keys that a successful call invalidates. */
  readonly touches: readonly string[];
  /** Carries the action's types for the compiler. This property is never set at run time. */
  readonly "~types"?: { input: Input; output: Output; params: RouteParams };
}

/** The options of {@link callAction}. */
export interface CallOptions extends Connection {
  /**
   * Stops waiting for the response, and rejects the call with the signal's reason. Aborting does
   * not undo a write.
   */
  signal?: AbortSignal | undefined;
  /**
   * The key by which the server recognizes a retry of a write. By default, each call generates a
   * new key.
   */
  idempotencyKey?: string | undefined;
  /** How many more times to try after a network failure. The default is 2. */
  retries?: number | undefined;
}

/**
 * The last argument of a call. If the route has parameters, the argument is required and must have
 * their values in `params`.
 */
export type OptionsFor<RouteParams, Options = CallOptions> = [keyof RouteParams] extends [never]
  ? [options?: Options & { params?: never }]
  : [options: Options & { params: RouteParams }];

/** The delay before the first retry, in milliseconds. The delay doubles for each further retry. */
const FIRST_WAIT = 250;

/**
 * Calls an action, and resolves to its output.
 *
 * After a network failure, the call is retried with the same idempotency key, so a write happens
 * only once. A successful write invalidates the action's keys, which notifies the {@link onTouch}
 * listeners.
 *
 * @throws {@link ActionError} if the call fails.
 */
export async function callAction<Input, Output, RouteParams>(
  action: ActionDefinition<Input, Output, RouteParams>,
  input: NoInfer<Input>,
  ...[options]: OptionsFor<NoInfer<RouteParams>>
): Promise<Output> {
  const {
    params,
    idempotencyKey = newKey(),
    retries = 2,
    ...rest
  } = (options ?? {}) as CallOptions & { params?: Params };
  const writes = action.effect !== "read";
  const pairs = pairsOf(input);
  let path = uri(action.path, params);
  let init = withHeaders({ ...rest, method: action.method }, writes ? { "idempotency-key": idempotencyKey } : {});
  if (action.method === "GET") {
    if (pairs.length > 0) path += `?${new URLSearchParams(pairs as string[][])}`;
  } else if (pairs.some(([, value]) => value instanceof Blob)) {
    const form = new FormData();
    for (const [key, value] of pairs) form.append(key, value);
    init.body = form;
  } else {
    init = withJson(init, input);
  }

  for (let failures = 0; ; failures++) {
    try {
      const output = await requestJson<Output>(path, init);
      if (writes) touch(action.touches);
      return output;
    } catch (error) {
      if (!(error instanceof NetworkError) || failures >= retries) throw error;
      await pause(FIRST_WAIT * 2 ** failures, rest.signal);
    }
  }
}

/**
 * Generates an idempotency key. This avoids `crypto.randomUUID`, which is missing on a page that is
 * served over plain HTTP.
 */
function newKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
