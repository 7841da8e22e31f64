// Sends requests to the app, adds the CSRF token, and converts failures into errors.

import { APPROVALS_KEY } from "./approval-key.ts";
import { page } from "./binding.ts";
import { ActionError, AwaitingApprovalError, NetworkError, errorOf } from "./errors.ts";
import { touch } from "./touches.ts";

/** Options that say how to reach your app. A page that the app itself serves needs none of them. */
export interface Connection {
  /** The prefix of every path, such as `https://board.example` or `/api`. */
  baseUrl?: string | undefined;
  /** Set this to `include` to send the cookies and the CSRF token to another origin. */
  credentials?: RequestCredentials | undefined;
  /** Headers to add to every request, such as `Authorization`. */
  headers?: HeadersInit | undefined;
  /** A function to use in place of the global `fetch`. */
  fetch?: typeof fetch | undefined;
}

export type Init = Connection & Omit<RequestInit, keyof Connection>;

/**
 * Sends a request to any route of your app, like `fetch`, and adds the CSRF token where that is
 * safe. If the server rejects a stale token, the request is sent again with the fresh one.
 *
 * @throws {@link ActionError} if no response arrives, if its status is not a success, or if it says
 * that the call is waiting for approval.
 */
export async function request(path: string, init: Init = {}): Promise<Response> {
  const token = csrfToken();
  try {
    return await send(path, init, token);
  } catch (error) {
    // Retrying is safe, because the server ran nothing. Its rejection of a stale token has set a
    // fresh token in the cookie.
    if (error instanceof ActionError && error.code === "csrf" && csrfToken() !== token) {
      return send(path, init, csrfToken());
    }
    throw error;
  }
}

/** Sends a request and parses the JSON response. Resolves to `undefined` for status 204. */
export async function requestJson<T>(path: string, init: Init): Promise<T> {
  return readJson(await request(path, withHeaders(init, { accept: "application/json" })), init);
}

/** Parses the JSON response to the request `init`. Resolves to `undefined` for status 204. */
export async function readJson<T>(response: Response, init: Init): Promise<T> {
  const text = await overTheNetwork(response.text(), init);
  try {
    return response.status === 204 ? (undefined as T) : JSON.parse(text);
  } catch (cause) {
    throw new ActionError({}, response, { cause });
  }
}

export function withHeaders(init: Init, more: Record<string, string>): Init {
  const headers = new Headers(init.headers);
  for (const [name, value] of Object.entries(more)) headers.set(name, value);
  return { ...init, headers };
}

/** Adds a JSON body to a request. The method is `POST`, unless `init` names another. */
export function withJson(init: Init, body: unknown): Init {
  return { method: "POST", ...withHeaders(init, { "content-type": "application/json" }), body: JSON.stringify(body) };
}

async function send(path: string, options: Init, token: string | undefined): Promise<Response> {
  const { baseUrl = "", fetch = globalThis.fetch, ...rest } = options;
  // The URL is resolved once, so that the URL whose origin is checked is the one that is fetched.
  const url = new URL(baseUrl.replace(/\/$/, "") + path, globalThis.document?.baseURI);
  const init = { ...rest, headers: new Headers(rest.headers) } as RequestInit & { headers: Headers };
  const isOwn = url.origin === globalThis.location?.origin;
  const sendsCookies = isOwn || init.credentials === "include";
  if (token && (init.method ?? "GET") !== "GET" && sendsCookies) {
    init.headers.set("x-xsrf-token", token);
    // Forbid a redirect to another origin, because the browser would send the token there too.
    if (isOwn) init.mode = "same-origin";
    else init.redirect = "error";
  }

  const binding = sendsCookies && !init.headers.has("authorization") ? page.binding : undefined;
  if (binding) init.headers.set("x-expected-user", binding.user);

  const response = await overTheNetwork(fetch(url.href, init), options);
  if (response.status === 202) await throwIfAwaitingApproval(response, options);
  if (response.ok) return response;

  const error = await errorOf(response);
  if (binding === page.binding) binding?.onError(error.code);
  throw error;
}

/** Reads a copy of a 202 response, because a route may also use that status for an ordinary output. */
async function throwIfAwaitingApproval(response: Response, init: Init): Promise<void> {
  if (!response.headers.get("content-type")?.includes("json")) return;

  const text = await overTheNetwork(response.clone().text(), init);
  let body;
  try {
    body = JSON.parse(text);
  } catch {
    return;
  }
  if (body?.code !== "enact-awaiting-approval") return;

  touch([APPROVALS_KEY]);
  throw new AwaitingApprovalError(body, response);
}

/** Awaits `work`, and converts its failure into a `NetworkError` unless the request was aborted. */
export async function overTheNetwork<T>(work: Promise<T>, { signal }: Init): Promise<T> {
  try {
    return await work;
  } catch (cause) {
    signal?.throwIfAborted();
    throw new NetworkError(cause);
  }
}

function csrfToken(): string | undefined {
  return globalThis.document?.cookie.match(/(?:^|; )XSRF-TOKEN=([^;]+)/)?.[1];
}
