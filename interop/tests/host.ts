// Runs in the browser: a host that shows one view in a sandboxed frame.

import type { CallToolResult } from "@modelcontextprotocol/client";
import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

declare global {
  interface Window {
    showView(html: string, result: CallToolResult): Promise<void>;
  }
}

window.showView = async (html, result) => {
  const [frame, dark] = [document.createElement("iframe"), matchMedia("(prefers-color-scheme: dark)")];
  document.documentElement.style.colorScheme = "light dark";
  frame.sandbox.add("allow-scripts");
  frame.style.cssText = "border: 0; width: 100%";
  const view = document.body.appendChild(frame).contentWindow;
  if (!view) throw new Error("the frame has no window");

  const context = () => ({ theme: dark.matches ? ("dark" as const) : ("light" as const), locale: "en-GB" });
  const bridge = new AppBridge(null, { name: "host", version: "1.0.0" }, {}, { hostContext: context() });
  bridge.addEventListener("sizechange", ({ height }) => void (frame.style.height = `${height}px`));
  bridge.addEventListener("initialized", () => void bridge.sendToolInput({}).then(() => bridge.sendToolResult(result)));
  dark.addEventListener("change", () => bridge.setHostContext(context()));
  await bridge.connect(new PostMessageTransport(view, view));
  frame.srcdoc = html;
};
