// Offers prompts that the user can send with one click.

import { type ReactNode, use } from "react";

import type { Message } from "../messages.ts";
import { Icon } from "./icon.tsx";
import { SettingsContext } from "./settings.ts";

interface Props {
  prompts: readonly string[];
  messages: readonly Message[];
  onChoose: (prompt: string) => void;
}

/** How many prompts are offered once the conversation has begun. */
const FOLLOW_UPS = 2;

/** Offers every prompt at first, and later those that have gone unused for the longest. */
export function Suggestions({ prompts, messages, onChoose }: Props): ReactNode {
  const { texts } = use(SettingsContext);

  const said = messages.map(({ role, items: [item] }) => (role === "user" && item?.type === "text" ? item.text : ""));
  const byLastUse = prompts.toSorted((a, b) => said.lastIndexOf(a) - said.lastIndexOf(b));
  const offered = messages.length === 0 ? prompts : byLastUse.slice(0, FOLLOW_UPS);

  const isAsking = messages.at(-1)?.items.some((item) => "state" in item && item.state === "waiting");
  if (isAsking || offered.length === 0) return null;

  return (
    <div className="enact-suggestions" role="group" aria-label={texts.suggestions}>
      {offered.map((prompt) => (
        <button key={prompt} type="button" onClick={() => onChoose(prompt)}>
          <Icon name="suggestion" /> <bdi>{prompt}</bdi>
        </button>
      ))}
    </div>
  );
}
