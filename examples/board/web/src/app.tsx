import { useQuery } from "@tanstack/react-query";
import { useIgnoreDoubleClicks } from "enact-client/react";
import type { ReactNode } from "react";

import { Header } from "./header.tsx";
import { Problem } from "./problem.tsx";
import { sessionQuery } from "./session.ts";
import { Settings } from "./settings/settings.tsx";
import { Workspace } from "./workspace.tsx";

/** Picks the page and the team from the URL. Navigation uses plain links. */
export function App(): ReactNode {
  const { data: session, error } = useQuery(sessionQuery);
  useIgnoreDoubleClicks();

  if (!session) {
    return (
      <main className="notice">
        <Problem error={error} />
      </main>
    );
  }

  const slug = new URLSearchParams(location.search).get("team");
  const team = slug ? session.teams.find((it) => it.slug === slug) : session.teams[0];
  if (slug && !team) {
    return (
      <>
        <Header session={session} team={undefined} isSettings={false} />
        <UnknownTeam />
      </>
    );
  }

  const isSettings = location.pathname === "/settings" || !team;
  return (
    <>
      <Header session={session} team={team} isSettings={isSettings} />
      {isSettings ? <Settings session={session} team={team} /> : <Workspace key={team.id} team={team} />}
    </>
  );
}

function UnknownTeam(): ReactNode {
  return (
    <main className="notice">
      <title>Team not found · Board</title>
      <h1>Team not found</h1>
      <p className="quiet">There is no team at this address, or you are not one of its members.</p>
      <a href="/">Go to your board</a>
    </main>
  );
}
