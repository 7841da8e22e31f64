// Remembers the idempotency keys of the calls that are waiting for approval.

import { ActionError } from "../errors.ts";

/**
 * The key of each waiting call, by the description or the fingerprint of its values.
 *
 * The server finds a call's approval request by its input and its key together. A repeat therefore
 * needs the same key, and other values need another key, because a key can be used for one write only.
 */
export type AwaitedKeys = Record<string, string | undefined>;

/** Returns whether the error says that a person has stopped the request that the key belonged to. */
export function wasStopped(error: unknown): boolean {
  return error instanceof ActionError && ["enact-approval-declined", "enact-approval-withdrawn"].includes(error.code);
}

/** Returns a text that is equal for two calls only if they send the same values and files. */
export function describe(request: unknown): string {
  return JSON.stringify(request, (_, value: unknown) => {
    if (value instanceof File) return [value.name, value.size, value.lastModified];
    return value instanceof FormData || value instanceof Map || value instanceof Set ? [...value] : value;
  });
}

/** Returns a short hash of a form's values, which can be stored without revealing them. */
export function fingerprint(values: unknown): string {
  let text: string;
  try {
    text = describe([values]);
  } catch {
    // A form may pass anything, such as its submit event, which has no JSON form.
    text = "";
  }

  // This is the 32-bit FNV-1a hash.
  let hash = 0x811c9dc5;
  for (let place = 0; place < text.length; place++) hash = Math.imul(hash ^ text.charCodeAt(place), 0x01000193);
  return (hash >>> 0).toString(36);
}
