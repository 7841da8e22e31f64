import { Columns3, Sparkles } from "lucide-react";
import { type ReactNode, Suspense, lazy, useState } from "react";

import { Board } from "./board/board.tsx";
import { ErrorBoundary } from "./error-boundary.tsx";
import type { Team } from "./session.ts";

// The panel is loaded lazily, so that the board appears before the AI SDK has downloaded.
const Panel = lazy(() => import("./copilot/panel.tsx"));

/** Shows the board beside its copilot. A narrow screen shows one of them at a time. */
export function Workspace({ team }: { team: Team }): ReactNode {
  const [shown, show] = useState<"board" | "copilot">("board");
  return (
    <main className="workspace" data-shown={shown}>
      <title>{`${team.name} · Board`}</title>
      <a className="skip" href="#message">
        Skip to the copilot
      </a>
      <Board team={team} />
      <div className="side">
        {/* The board, which has the page's main heading, is hidden while this side is shown. */}
        {shown === "copilot" && <h1 className="unseen">{team.name}</h1>}
        <ErrorBoundary message="The copilot could not be loaded.">
          <Suspense>
            <Panel team={team} />
          </Suspense>
        </ErrorBoundary>
      </div>
      <div className="switch">
        <button aria-pressed={shown === "board"} onClick={() => show("board")}>
          <Columns3 /> Board
        </button>
        <button aria-pressed={shown === "copilot"} onClick={() => show("copilot")}>
          <Sparkles /> Copilot
        </button>
      </div>
    </main>
  );
}
