export type Params = Record<string, string | number>;

/**
 * Fills in a route's parameters: `uri("/teams/{team}", { team: "a/b" })` is `/teams/a%2Fb`.
 * Only a `{*rest}` keeps its slashes.
 *
 * @throws TypeError for a value that is missing, empty, `.` or `..`. Each would name another route.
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
