/** The whole address, if `link` is text that leads to the page's own origin over HTTP or HTTPS. */
export function ownLink(link: unknown): string | undefined {
  if (typeof link !== "string") return undefined;
  try {
    const url = new URL(link, location.href);
    // A `blob:` address has the origin of the page that made it.
    return /^https?:$/.test(url.protocol) && url.origin === location.origin ? url.href : undefined;
  } catch {
    return undefined;
  }
}
