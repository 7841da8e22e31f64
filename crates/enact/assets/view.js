// Implements the part of the MCP Apps protocol that a view needs in order to show a tool's result.

/**
 * @typedef {{ theme?: string, locale?: string, timeZone?: string, styles?: { variables?: Record<string, string | undefined> } }} HostContext
 * @typedef {{ structuredContent?: Table, _meta?: { "enact/table"?: Table }, content?: { text?: string }[] }} ToolResult
 */

/**
 * Sends a message to the host. The target origin is `*`, because a sandboxed frame does not know
 * the host's origin.
 * @type {(message: object) => void}
 */
const send = (message) => window.parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

{
  const [root, main] = [document.documentElement, document.querySelector("main") ?? document.body];
  /** @type {HostContext} */
  const host = {};
  /** @type {ToolResult | undefined} */
  let result;

  /** @type {() => void} */
  const draw = () => {
    root.style.colorScheme = host.theme ?? "light dark";
    root.lang = host.locale ?? navigator.language;
    for (const [name, value] of Object.entries(host.styles?.variables ?? {}))
      root.style.setProperty(name, value ?? null);
    const table = result?.structuredContent ?? result?._meta?.["enact/table"];
    if (table)
      main.replaceChildren(drawTable(table, { locale: host.locale, timeZone: host.timeZone, width: main.clientWidth }));
    else main.replaceChildren(element("p", { class: "enact-table" }, result?.content?.[0]?.text ?? ""));
  };

  window.addEventListener("message", ({ source, data }) => {
    if (source !== window.parent || data?.jsonrpc !== "2.0") return;
    if (data.method === undefined) {
      Object.assign(host, data.result?.hostContext);
      send({ method: "ui/notifications/initialized", params: {} });
    } else if (data.method === "ui/notifications/host-context-changed") {
      Object.assign(host, data.params);
    } else if (data.method === "ui/notifications/tool-result") {
      result = data.params;
    } else if (data.id !== undefined) {
      const isKnown = data.method === "ping" || data.method === "ui/resource-teardown";
      send(
        isKnown ? { id: data.id, result: {} } : { id: data.id, error: { code: -32601, message: "Method not found" } },
      );
    }
    draw();
  });
  window.addEventListener("resize", draw);
  new ResizeObserver(() => {
    send({
      method: "ui/notifications/size-changed",
      params: { height: Math.ceil(root.getBoundingClientRect().height) },
    });
  }).observe(root);

  document.body.style.margin = "1rem";
  const appInfo = { name: "enact-table", version: "1" };
  send({ id: 1, method: "ui/initialize", params: { appInfo, appCapabilities: {}, protocolVersion: "2026-01-26" } });
}
