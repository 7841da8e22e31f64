import type { Message } from "enact-client";
import { CornerDownRight } from "lucide-react";
import type { ReactNode } from "react";

interface Props {
  tour: string[] | null;
  messages: Message[];
  onChoose: (prompt: string) => void;
}

const IDEAS = ["Which project has the most open work?", "Chart the tasks created each month", "Add a task"];

/**
 * Suggests prompts for an empty conversation. During the scripted tour, suggests the next steps.
 */
export function Prompts({ tour, messages, onChoose }: Props): ReactNode {
  const said = messages.flatMap(({ role, items: [item] }) =>
    role === "user" && item?.type === "text" ? item.text : [],
  );
  const left = tour?.filter((prompt) => !said.includes(prompt)) ?? [];
  const isAsking = messages.at(-1)?.items.some((item) => "state" in item && item.state === "waiting");
  const prompts = messages.length === 0 ? (tour ?? IDEAS) : left.slice(0, 2);
  if (isAsking || prompts.length === 0) return null;
  return (
    <div className="prompts" role="group" aria-label={tour ? "Scripted tour" : "Ideas"}>
      {prompts.map((prompt) => (
        <button key={prompt} onClick={() => onChoose(prompt)}>
          <CornerDownRight /> <bdi>{prompt}</bdi>
        </button>
      ))}
    </div>
  );
}
