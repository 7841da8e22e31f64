// Checks the links that the server sends before they are shown or followed.

/**
 * Returns the absolute URL of `link`, if `link` is a string that leads to the page's own origin
 * over HTTP or HTTPS.
 */
export function ownLink(link: unknown): string | undefined {
  if (typeof link !== "string") return undefined;
  try {
    const url = new URL(link, location.href);
    // The protocol is checked too, because a `blob:` URL has the origin of the page that created
    // it.
    return /^https?:$/.test(url.protocol) && url.origin === location.origin ? url.href : undefined;
  } catch {
    return undefined;
  }
}
