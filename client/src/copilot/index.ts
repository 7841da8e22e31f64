// The entry point of `enact-client/copilot`, which has a complete chat panel for a copilot.

"use client";

export { CopilotPanel, type CopilotPanelProps } from "./panel.tsx";
export type { ChartProps } from "./settings.ts";
export type { CopilotTexts } from "./texts.ts";
