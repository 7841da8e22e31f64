// Reads the response of an action that returns a file.

import { type Init, overTheNetwork } from "./request.ts";

/**
 * Reads the response to the request `init` into a `File`. Resolves to `undefined` for status 204,
 * which is the response to a dry run.
 *
 * A browser hides the `Content-Disposition` header of another origin unless CORS exposes it. The
 * file is then named `defaultName`.
 */
export async function readFile(response: Response, init: Init, defaultName: string): Promise<File | undefined> {
  if (response.status === 204) return undefined;

  const content = await overTheNetwork(response.blob(), init);
  const name = nameIn(response.headers.get("content-disposition") ?? "") ?? defaultName;
  return new File([content], name, { type: response.headers.get("content-type") ?? "" });
}

/**
 * Returns the file name in a `Content-Disposition` header. Enact writes no quote, backslash or
 * semicolon in `filename`. For a name that needs one, it adds the exact name in `filename*`.
 */
function nameIn(disposition: string): string | undefined {
  const exact = /; *filename\*=UTF-8''([^;]+)/i.exec(disposition)?.[1];
  return exact ? decodeURIComponent(exact) : /; *filename="([^"]+)"/i.exec(disposition)?.[1];
}
