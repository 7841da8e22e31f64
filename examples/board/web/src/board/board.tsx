import { useMutation } from "@tanstack/react-query";
import { actionMutation } from "enact-client/query";
import { useChanges } from "enact-client/react";
import { Plus, Search } from "lucide-react";
import { type ReactNode, useState } from "react";

import { updateTask } from "../actions.ts";
import { Problem } from "../problem.tsx";
import { type Team, actionsOf } from "../session.ts";
import { Column } from "./column.tsx";
import { Editor } from "./editor.tsx";
import { STATUSES, STATUS_NAMES, type Task } from "./task.ts";

export function Board({ team }: { team: Team }): ReactNode {
  const [search, setSearch] = useState("");
  const [edited, setEdited] = useState<Task | "new">();
  const [isCutOff, setCutOff] = useState(false);
  const move = useMutation(actionMutation(updateTask, { params: { team: team.slug } }));

  // Subscribes to the change feed. Together with `invalidateOnTouch`, this refetches the tasks
  // whenever anyone changes them.
  useChanges(actionsOf(team), {
    onEnd: ({ status }) => (status === 401 ? location.assign("/login") : setCutOff(true)),
  });

  return (
    <section className="board" aria-labelledby="team">
      <div className="toolbar">
        <div>
          <h1 id="team">
            <bdi>{team.name}</bdi>
          </h1>
          <p className="quiet">
            {isCutOff
              ? "This board is no longer live. Reload the page."
              : "Follows every write, from this page, the copilot, MCP or the terminal."}
          </p>
        </div>
        <label className="search">
          <Search />
          <input
            type="search"
            aria-label="Search tasks"
            placeholder="Search"
            maxLength={120}
            value={search}
            onChange={(event) => setSearch(event.target.value)}
          />
        </label>
        {team.role === "viewer" ? (
          <span className="chip">Read only</span>
        ) : (
          <button className="primary" onClick={() => setEdited("new")}>
            <Plus /> New task
          </button>
        )}
      </div>
      <Problem error={move.error} />
      <p className="unseen" role="status">
        {move.data && `Moved to ${STATUS_NAMES[move.data.status]}.`}
      </p>
      <div className="columns">
        {STATUSES.map((status) => (
          <Column
            key={status}
            team={team}
            status={status}
            search={search}
            moved={move.variables?.status === status ? move.variables.task : undefined}
            onEdit={setEdited}
            onMove={(task, to) => move.mutate({ task, status: to })}
          />
        ))}
      </div>
      {edited && (
        <Editor team={team} task={edited === "new" ? undefined : edited} onClose={() => setEdited(undefined)} />
      )}
    </section>
  );
}
