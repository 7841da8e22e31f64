import { uri } from "enact-client";
import type { ReactNode } from "react";

import { rest } from "../actions.ts";
import { prefix } from "../prefix.ts";
import type { Session, Team } from "../session.ts";
import { Copyable } from "./copyable.tsx";
import { Grants } from "./grants.tsx";
import { NewToken } from "./new-token.tsx";
import { Profile } from "./profile.tsx";

export function Settings({ session, team }: { session: Session; team: Team | undefined }): ReactNode {
  const { teams } = session;
  const allTeams = teams.length > 0 ? `all your teams (${teams.map(({ name }) => name).join(", ")})` : "all your teams";

  return (
    <main className="settings">
      <title>Settings · Board</title>
      <h1>Settings</h1>
      <section aria-labelledby="apps">
        <h2 id="apps">Connected apps</h2>
        {team && (
          <>
            <p className="quiet">
              Paste this address into an MCP client. It asks you to sign in, and then acts as you in{" "}
              <bdi>{team.name}</bdi>. Each team has an address of its own.
            </p>
            <Copyable label="MCP URL" text={urlOf("/mcp/t/{team}", team)} />
          </>
        )}
        <Grants path="/connections" teams={teams} ifUnbound="your profile, but no team" ifNone="No app is connected." />
      </section>
      <section aria-labelledby="tokens">
        <h2 id="tokens">Tokens</h2>
        <p className="quiet">
          For scripts, and for clients that cannot sign in. One made here opens all your teams, and can delete or send
          mail only if you give it that scope. Send it in the <code>Authorization</code> header, to the MCP URL or to a
          route:
        </p>
        {team && (
          <pre className="code">{`curl -H "Authorization: Bearer TOKEN" ${urlOf(rest.listTasks.path, team)}`}</pre>
        )}
        <NewToken />
        <Grants path="/tokens" teams={teams} ifUnbound={allTeams} ifNone="You have no tokens." />
      </section>
      <section aria-labelledby="profile">
        <h2 id="profile">Profile</h2>
        <Profile name={session.user.name} />
      </section>
    </main>
  );
}

function urlOf(route: string, team: Team): string {
  return location.origin + prefix + uri(route, { team: team.slug });
}
