// Builds a URL path from a route and the values of its parameters.

/** The values of a route's parameters, by name. */
export type Params = Record<string, string | number>;

/**
 * Fills in and percent-encodes a route's parameters. For example,
 * `uri("/teams/{team}", { team: "a/b" })` returns `/teams/a%2Fb`. Slashes are preserved only in a
 * wildcard parameter, such as `{*rest}`.
 *
 * @throws TypeError if a value is missing, empty, `.` or `..`, because the path would then lead to
 * a different route.
 */
export function uri(path: string, params: Params = {}): string {
  return path.replace(/\{(\*?)([^{}]+)\}/g, (_, isRest: string, name: string) => {
    const value = String((Object.hasOwn(params, name) ? params[name] : undefined) ?? "");
    const segments = isRest ? value.split("/") : [value];
    if (segments.some((segment) => /^\.{0,2}$/.test(segment))) {
      throw new TypeError(`The parameter "${name}" of ${path} cannot be missing, empty, "." or "..".`);
    }
    return segments.map(encodeURIComponent).join("/");
  });
}

/**
 * Returns a path that the server has sent, in the form to which `baseUrl` can be added.
 *
 * An app that nests its routes under a prefix includes the prefix in such a path, so it would be there
 * twice. An app behind a proxy that strips the prefix does not include it.
 */
export function withoutBasePath(path: string, baseUrl = ""): string {
  const basePath = baseUrl.replace(/^([a-z]+:)?\/\/[^/]*/i, "").replace(/\/$/, "");
  return path.startsWith(`${basePath}/`) ? path.slice(basePath.length) : path;
}
