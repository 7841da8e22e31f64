// The entry point of `enact-client/ai-sdk`, which connects the AI SDK's `useChat` hook to a copilot.

import { type Copilot, type CopilotOptions, createPreset } from "./preset.ts";

export type { Copilot, CopilotOptions };

/**
 * Connects `useChat` to the copilot at `path`, such as `/teams/acme/copilot`. The returned object
 * has no state, so it is safe to create one on each render.
 */
export function createCopilot(path: string, options: CopilotOptions = {}): Copilot {
  return createPreset(path, options);
}
