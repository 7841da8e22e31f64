import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { Header } from "./header.tsx";
import { Problem } from "./problem.tsx";
import { sessionQuery } from "./session.ts";
import { Settings } from "./settings/settings.tsx";
import { Workspace } from "./workspace.tsx";

/** Picks the page and the team from the URL. Navigation uses plain links. */
export function App(): ReactNode {
  const { data: session, error } = useQuery(sessionQuery);
  if (!session) return <Problem error={error} />;

  const slug = new URLSearchParams(location.search).get("team");
  const team = session.teams.find((it) => it.slug === slug) ?? session.teams[0];
  const isSettings = location.pathname === "/settings" || !team;
  return (
    <>
      <Header session={session} team={team} isSettings={isSettings} />
      {isSettings ? <Settings session={session} team={team} /> : <Workspace team={team} />}
    </>
  );
}
