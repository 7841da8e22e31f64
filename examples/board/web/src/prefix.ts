// The path under which the board is served, which every link and request must include.

/**
 * A path such as `/board`, or an empty string at the root of a host. Each of the board's pages is
 * directly under the prefix, as `/board/inbox` is, so the page's own address gives it.
 */
export const prefix = location.pathname.slice(0, location.pathname.lastIndexOf("/"));

/** The path of the page that is shown, without the prefix. */
export const currentPage = location.pathname.slice(prefix.length);

/** The options with which a request reaches the board. */
export const connection = { baseUrl: prefix };
