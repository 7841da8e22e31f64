// Reads a list one page at a time, by passing each page's `next_cursor` as the next call's `cursor`.

import { type ActionDefinition, type CallOptions, type OptionsFor, callAction } from "./call.ts";

/**
 * Adds nothing to the definition of a paged action. For any other action, it requires a property
 * whose name explains the mistake in the compiler's error message.
 */
export type Paged<Input, Output> = [Required<Input>, Required<Output>] extends [
  { cursor: string | null },
  { next_cursor: string | null },
]
  ? unknown
  : { "the action needs `cursor` in its input and `next_cursor` in its output": never };

/**
 * Iterates over the pages of a list, for use with `for await`. Each page is one output of the
 * action, and is requested only when the loop asks for it. If `input` has a `cursor`, the first page
 * starts there.
 *
 * @throws {@link ActionError} if a call fails.
 * @throws TypeError if the action's effect is not `read`.
 */
export async function* actionPages<Input, Output, RouteParams>(
  action: ActionDefinition<Input, Output, RouteParams> & Paged<Input, Output>,
  input: NoInfer<Input>,
  ...options: OptionsFor<NoInfer<RouteParams>, Omit<CallOptions, "idempotencyKey" | "ifMatch">>
): AsyncGenerator<Output, void, undefined> {
  if (action.effect !== "read") throw new TypeError(`${action.name} is not a Read. Use callAction.`);

  let cursor = cursorOf(input);
  do {
    const page = await callAction<Input, Output, RouteParams>(
      action,
      { ...input, cursor },
      ...(options as OptionsFor<RouteParams>),
    );
    cursor = nextCursorOf(page);
    yield page;
  } while (cursor !== undefined);
}

/** Returns the cursor in a paged action's input, or `undefined` if it asks for the first page. */
export function cursorOf(input: unknown): string | undefined {
  return (input as { cursor?: string | null }).cursor ?? undefined;
}

/** Returns the cursor in a paged action's output, or `undefined` if it is the last page. */
export function nextCursorOf(page: unknown): string | undefined {
  return (page as { next_cursor?: string | null }).next_cursor ?? undefined;
}
