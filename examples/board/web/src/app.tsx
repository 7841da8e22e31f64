import { useQuery } from "@tanstack/react-query";
import { useIgnoreDoubleClicks } from "enact-client/react";
import { type ReactNode, Suspense, lazy } from "react";

import { ErrorBoundary } from "./error-boundary.tsx";
import { Feed } from "./feed.tsx";
import { Header } from "./header.tsx";
import { currentPage } from "./prefix.ts";
import { Problem } from "./problem.tsx";
import { Projects } from "./projects/projects.tsx";
import { type Session, type Team, pageOf, sessionQuery } from "./session.ts";
import { Settings } from "./settings/settings.tsx";
import { UndoneProvider } from "./undo/undone.tsx";
import { Workspace } from "./workspace.tsx";

// The inbox is loaded lazily, because it shares its stylesheet with the copilot's panel.
const Inbox = lazy(() => import("./inbox/inbox.tsx"));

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
        <Header session={session} team={undefined} path={undefined} />
        <UnknownTeam />
      </>
    );
  }

  if (!team) {
    return (
      <>
        <Header session={session} team={undefined} path="/settings" />
        <Settings session={session} team={undefined} />
      </>
    );
  }

  return (
    <Feed key={team.id} team={team}>
      <Header session={session} team={team} path={currentPage} />
      <Page session={session} team={team} />
    </Feed>
  );
}

function Page({ session, team }: { session: Session; team: Team }): ReactNode {
  switch (currentPage) {
    case "/settings":
      return <Settings session={session} team={team} />;
    case "/projects":
      return <Projects team={team} />;
    case "/inbox":
      return (
        <ErrorBoundary message="The inbox could not be loaded.">
          <Suspense>
            <Inbox team={team} />
          </Suspense>
        </ErrorBoundary>
      );
    default:
      return (
        <UndoneProvider>
          <Workspace team={team} />
        </UndoneProvider>
      );
  }
}

function UnknownTeam(): ReactNode {
  return (
    <main className="notice">
      <title>Team not found · Board</title>
      <h1>Team not found</h1>
      <p className="quiet">There is no team at this address, or you are not one of its members.</p>
      <a href={pageOf(undefined)}>Go to your board</a>
    </main>
  );
}
