// oxlint-disable-next-line no-unassigned-import
import "enact-client/copilot.css";

import { uri } from "enact-client";
import { CopilotPanel } from "enact-client/copilot";
import { type ReactNode, lazy } from "react";

import { prefix } from "../prefix.ts";
import { type Team, actionsOf } from "../session.ts";
import { TeamContext, UndoReply, UndoRow } from "./undo.tsx";
import { Welcome } from "./welcome.tsx";

const Chart = lazy(() => import("./chart.tsx"));

const QUESTIONS = ["Which project has the most open work?", "Chart the tasks created each month"];

/** The prompts to suggest if a real model is set. A viewer cannot change the board. */
const IDEAS: Record<Team["role"], string[]> = {
  viewer: [...QUESTIONS, "Which tasks are overdue?"],
  member: [...QUESTIONS, "Add a task"],
  owner: [...QUESTIONS, "Add a task"],
};

export default function Panel({ team }: { team: Team }): ReactNode {
  const isScripted = team.tour !== null;
  return (
    <TeamContext value={team}>
      <CopilotPanel
        path={prefix + uri("/teams/{team}/copilot", { team: team.slug })}
        actions={actionsOf(team)}
        className="copilot"
        inputId="message"
        chart={Chart}
        afterRow={UndoRow}
        afterReply={UndoReply}
        suggestions={team.tour ?? IDEAS[team.role]}
        welcome={<Welcome team={team} isScripted={isScripted} />}
        badge={isScripted && <span className="chip">Scripted tour · no model is set</span>}
        texts={{
          suggestions: isScripted ? "Scripted tour" : "Ideas",
          placeholder: team.role === "viewer" ? "Ask about the board" : "Ask about the board, or change it",
        }}
      />
    </TeamContext>
  );
}
