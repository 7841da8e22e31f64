// The React hook that calls an action and tracks the state of the call.

import { useRef, useState } from "react";

import { type ActionDefinition, type CallOptions, type OptionsFor, callAction } from "../call.ts";
import { ActionError } from "../errors.ts";
import type { Connection } from "../request.ts";

interface State<Output> {
  isPending: boolean;
  output?: Output;
  error?: ActionError;
}

/**
 * Returns a `call` function for an action, along with the `isPending`, `output` and `error` of the
 * latest call.
 *
 * `call` resolves to the action's output. If the call fails with an {@link ActionError}, `call`
 * sets `error` and resolves to `undefined`. A route that responds with 204 has no output, so for
 * such a route only `error` tells a failure from a success.
 */
export function useAction<Input, Output, RouteParams>(
  action: ActionDefinition<Input, Output, RouteParams>,
  ...options: OptionsFor<NoInfer<RouteParams>, Connection & Pick<CallOptions, "ifMatch">>
): State<Output> & { call: (input: Input) => Promise<Output | undefined> } {
  const [state, setState] = useState<State<Output>>({ isPending: false });
  const calls = useRef(0);

  async function call(input: Input): Promise<Output | undefined> {
    const number = ++calls.current;
    const ended: State<Output> = { isPending: false };
    setState({ isPending: true });
    try {
      ended.output = await callAction(action, input, ...(options as OptionsFor<RouteParams>));
    } catch (error) {
      if (!(error instanceof ActionError)) throw error;
      ended.error = error;
    } finally {
      if (number === calls.current) setState(ended);
    }
    return ended.output;
  }

  return { ...state, call };
}
