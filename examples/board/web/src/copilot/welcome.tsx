import { uri } from "enact-client";
import type { ReactNode } from "react";

import { createTask } from "../actions.ts";
import { prefix } from "../prefix.ts";
import type { Team } from "../session.ts";

export function Welcome({ team, isScripted }: { team: Team; isScripted: boolean }): ReactNode {
  const params = { team: team.slug };
  const surfaces = {
    HTTP: `${createTask.method} ${prefix}${uri(createTask.path, params)}`,
    Terminal: `board run ${createTask.name}`,
    MCP: `${createTask.name} at ${prefix}${uri("/mcp/t/{team}", params)}`,
    Copilot: "“Add a task”",
  };
  return (
    <div className="welcome">
      <h3>Declared once, served four ways</h3>
      <p>Adding a task is one action in one Rust file. Each way in takes the same checks.</p>
      <dl>
        {Object.entries(surfaces).map(([surface, call]) => (
          <div key={surface}>
            <dt>{surface}</dt>
            <dd className="code">{call}</dd>
          </div>
        ))}
      </dl>
      <p>The copilot acts as you. It asks for what is missing, and waits for you before it deletes or sends.</p>
      {isScripted && (
        <p>
          No model is set, so this tour is scripted. Its calls are real, and they change the board. Start the board with{" "}
          <code>BOARD_MODEL</code> to ask anything.
        </p>
      )}
    </div>
  );
}
