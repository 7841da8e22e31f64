import { callAction } from "enact-client";
import { useDraft, useSubmit } from "enact-client/react";
import type { ReactNode } from "react";

import { updateProfile } from "../actions.ts";
import { Labelled, beyond } from "../labelled.tsx";
import { connection } from "../prefix.ts";
import { Problem } from "../problem.tsx";

export function Profile({ name }: { name: string }): ReactNode {
  const [draft, setDraft] = useDraft<string | undefined>("profile", undefined);

  // Saving a name twice does no harm, so this form has no use for its idempotency key.
  const rename = useSubmit("profile", async (typed: string) => {
    const profile = await callAction(updateProfile, { name: typed }, connection);
    setDraft(undefined);
    return profile;
  });

  // The saved name is shown at once, although the session takes a moment to be read again.
  const value = draft ?? rename.output?.name ?? name;
  return (
    <form
      className="inline"
      onSubmit={(event) => {
        event.preventDefault();
        void rename.submit(value);
      }}
    >
      <Labelled label="Your name" name="name" error={rename.error}>
        {(control) => (
          <input {...control} dir="auto" required value={value} onChange={(event) => setDraft(event.target.value)} />
        )}
      </Labelled>
      <button aria-live="polite">{rename.output && draft === undefined ? "Saved" : "Save"}</button>
      <Problem error={beyond(["name"], rename.error)} />
    </form>
  );
}
