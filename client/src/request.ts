import { ActionError, NetworkError, errorOf } from "./errors.ts";

/** How to reach the app. A page that the app itself serves needs none of this. */
export interface Connection {
  /** Goes before each path, as in `https://board.example` or `/api`. */
  baseUrl?: string | undefined;
  /** `include` sends the cookies and the CSRF token to another origin. */
  credentials?: RequestCredentials | undefined;
  /** Such as `Authorization`. */
  headers?: HeadersInit | undefined;
  /** Used in place of the global one. */
  fetch?: typeof fetch | undefined;
}

type Init = Connection & Omit<RequestInit, keyof Connection>;

/**
 * `fetch` for any route of the app. It adds the CSRF token where that is safe, and throws an
 * {@link ActionError} unless the answer is a success.
 */
export async function request(path: string, init: Init = {}): Promise<Response> {
  const token = csrfToken();
  try {
    return await send(path, init, token);
  } catch (error) {
    // Nothing ran, and a refusal for a stale token has set a fresh one.
    if (error instanceof ActionError && error.code === "csrf" && csrfToken() !== token) {
      return send(path, init, csrfToken());
    }
    throw error;
  }
}

/** Gives `undefined` for a 204. */
export async function requestJson<T>(path: string, init: Init): Promise<T> {
  const response = await request(path, withHeaders(init, { accept: "application/json" }));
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

export function withJson(init: Init, body: unknown): Init {
  return { method: "POST", ...withHeaders(init, { "content-type": "application/json" }), body: JSON.stringify(body) };
}

async function send(path: string, options: Init, token: string | undefined): Promise<Response> {
  const { baseUrl = "", fetch = globalThis.fetch, ...rest } = options;
  // Resolved here, so that the address that is checked is the one that is fetched.
  const url = new URL(baseUrl.replace(/\/$/, "") + path, globalThis.document?.baseURI);
  const init = { ...rest, headers: new Headers(rest.headers) } as RequestInit & { headers: Headers };
  const isOwn = url.origin === globalThis.location?.origin;
  if (token && (init.method ?? "GET") !== "GET" && (isOwn || init.credentials === "include")) {
    init.headers.set("x-xsrf-token", token);
    // A browser would carry the header along a redirect to another origin.
    if (isOwn) init.mode = "same-origin";
    else init.redirect = "error";
  }
  const response = await overTheNetwork(fetch(url.href, init), options);
  if (!response.ok) throw await errorOf(response);
  return response;
}

async function overTheNetwork<T>(work: Promise<T>, { signal }: Init): Promise<T> {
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
