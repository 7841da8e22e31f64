// The React hook that calls an action and tracks the state of the call.

import { useRef, useState } from "react";

import { type ActionDefinition, type CallOptions, type OptionsFor, callAction, newKey } from "../call.ts";
import { ActionError, AwaitingApprovalError, type PendingApproval, isReplyLost } from "../errors.ts";
import type { Connection } from "../request.ts";
import { type AwaitedKeys, describe, wasStopped } from "./awaited-keys.ts";

/** After this many milliseconds, the same input is a new request and no longer a retry. */
const RETRY_WITHIN = 5 * 60_000;

interface State<Output> {
  isPending: boolean;
  output?: Output;
  error?: ActionError;
  /** The request in which the latest call is waiting for a person's approval. */
  approval?: PendingApproval;
}

/**
 * Returns a `call` function for an action, along with the `isPending`, `output`, `error` and
 * `approval` of the latest call.
 *
 * `call` resolves to the action's output. If the call fails with an {@link ActionError}, `call`
 * sets `error` and resolves to `undefined`. A route that responds with 204 has no output, so for
 * such a route only `error` tells a failure from a success.
 *
 * If the call has to wait for a person's approval, `call` sets `approval` and resolves to
 * `undefined`. Repeating the input then finds the same request, or its output once it has run.
 *
 * If a call gets no reply and the next call repeats its input within five minutes, both send the
 * same idempotency key, so trying again does not write twice. For a form, `useSubmit` also guards
 * against a double click.
 */
export function useAction<Input, Output, RouteParams>(
  action: ActionDefinition<Input, Output, RouteParams>,
  ...options: OptionsFor<NoInfer<RouteParams>, Connection & Pick<CallOptions, "ifMatch">>
): State<Output> & { call: (input: Input) => Promise<Output | undefined> } {
  const [state, setState] = useState<State<Output>>({ isPending: false });
  const calls = useRef(0);
  const unanswered = useRef<{ request: string; key: string; at: number }>(undefined);
  const awaited = useRef<AwaitedKeys>({});

  async function call(input: Input): Promise<Output | undefined> {
    const number = ++calls.current;
    const ended: State<Output> = { isPending: false };
    setState({ isPending: true });

    const request = describe([action.name, options[0]?.params, input]);
    const earlier = unanswered.current;
    const isRetry = earlier?.request === request && Date.now() - earlier.at < RETRY_WITHIN;
    const idempotencyKey = awaited.current[request] ?? (isRetry ? earlier.key : newKey());
    unanswered.current = undefined;

    try {
      const withKey = [{ idempotencyKey, ...options[0] }] as OptionsFor<RouteParams>;
      ended.output = await callAction(action, input, ...withKey);
      delete awaited.current[request];
    } catch (error) {
      if (!(error instanceof ActionError)) throw error;

      // The user is asking again, and that needs a new key.
      if (awaited.current[request] && wasStopped(error)) {
        delete awaited.current[request];
        return await call(input);
      }

      if (isReplyLost(error)) unanswered.current = { request, key: idempotencyKey, at: Date.now() };

      if (error instanceof AwaitingApprovalError) {
        awaited.current[request] = idempotencyKey;
        ended.approval = error.approval;
      } else {
        ended.error = error;
      }
    } finally {
      if (number === calls.current) setState(ended);
    }
    return ended.output;
  }

  return { ...state, call };
}
