import { NetworkError } from "./errors.ts";
import { pairsOf } from "./pairs.ts";
import { pause } from "./pause.ts";
import { type Connection, requestJson, withHeaders, withJson } from "./request.ts";
import { touch } from "./touches.ts";
import { type Params, uri } from "./uri.ts";

/** One route of an action. The app's `typescript` command writes these. */
export interface ActionDefinition<Input, Output, RouteParams = Record<never, never>> {
  readonly name: string;
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly effect: "read" | "write" | "destructive" | "external";
  readonly touches: readonly string[];
  /** Carries the types. It is never set. */
  readonly "~types"?: { input: Input; output: Output; params: RouteParams };
}

export interface CallOptions extends Connection {
  /** Ends the wait, with the signal's reason. It cannot take back a write. */
  signal?: AbortSignal | undefined;
  /** By default each call makes a new one. */
  idempotencyKey?: string | undefined;
  /** How many more times to try after a network failure. The default is 2. */
  retries?: number | undefined;
}

/** The last argument, which is required, with `params`, if the route has any. */
export type OptionsFor<RouteParams, Options = CallOptions> = [keyof RouteParams] extends [never]
  ? [options?: Options & { params?: never }]
  : [options: Options & { params: RouteParams }];

const FIRST_WAIT = 250;

/**
 * Calls an action, and gives its output. A network failure is tried again under the same idempotency key, so a write
 * happens once. A completed write tells the {@link onTouch} listeners.
 *
 * @throws ActionError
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

/** `crypto.randomUUID` is missing from a page that is served over plain HTTP. */
function newKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
