import type { Message } from "enact-client";
import { CornerDownRight } from "lucide-react";
import type { ReactNode } from "react";

interface Props {
  tour: string[] | null;
  messages: Message[];
  onChoose: (prompt: string) => void;
}

const IDEAS = ["Which project has the most open work?", "Chart the tasks created each month", "Add a task"];

export function Welcome({ isScripted }: { isScripted: boolean }): ReactNode {
  return (
    <div className="welcome">
      <h3>The same actions, in words</h3>
      <p>
        The copilot calls the board’s own actions, as you. It asks for what is missing, and waits for you before it
        deletes or sends anything.
      </p>
      {isScripted && (
        <p>
          No model is set, so this tour is scripted. Its calls are real, and they change the board. Start the board with{" "}
          <code>BOARD_MODEL</code> to ask anything.
        </p>
      )}
    </div>
  );
}

/** What to say first. Once a tour has begun, its next step. */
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
