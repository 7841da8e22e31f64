import { useMutation } from "@tanstack/react-query";
import { uri } from "enact-client";
import { actionMutation } from "enact-client/query";
import type { ReactNode } from "react";

import { updateProfile } from "../actions.ts";
import { Labelled, beyond } from "../labelled.tsx";
import { Problem } from "../problem.tsx";
import type { Session, Team } from "../session.ts";
import { Copyable } from "./copyable.tsx";
import { Grants } from "./grants.tsx";
import { NewToken } from "./new-token.tsx";

export function Settings({ session, team }: { session: Session; team: Team | undefined }): ReactNode {
  return (
    <main className="settings">
      <title>Settings · Board</title>
      <h1>Settings</h1>
      <section aria-labelledby="apps">
        <h2 id="apps">Connected apps</h2>
        <p className="quiet">Paste this address into an MCP client. It asks you to sign in, and then acts as you.</p>
        {team && <Copyable label="MCP URL" text={location.origin + uri("/mcp/t/{team}", { team: team.slug })} />}
        <Grants path="/connections" ifNone="No app is connected." />
      </section>
      <section aria-labelledby="tokens">
        <h2 id="tokens">Tokens</h2>
        <p className="quiet">
          For scripts, and for clients that cannot sign in. One made here cannot delete or send mail.
        </p>
        <NewToken />
        <Grants path="/tokens" ifNone="You have no tokens." />
      </section>
      <section aria-labelledby="profile">
        <h2 id="profile">Profile</h2>
        <Profile name={session.user.name} />
      </section>
    </main>
  );
}

function Profile({ name }: { name: string }): ReactNode {
  const rename = useMutation(actionMutation(updateProfile));
  return (
    <form
      className="inline"
      onChange={() => rename.reset()}
      onSubmit={(event) => {
        event.preventDefault();
        rename.mutate({ name: String(new FormData(event.currentTarget).get("name")) });
      }}
    >
      <Labelled label="Your name" name="name" error={rename.error}>
        {(control) => <input {...control} dir="auto" required defaultValue={name} />}
      </Labelled>
      <button aria-live="polite">{rename.isSuccess ? "Saved" : "Save"}</button>
      <Problem error={beyond(["name"], rename.error)} />
    </form>
  );
}
