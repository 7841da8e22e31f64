import { useQuery, useQueryClient } from "@tanstack/react-query";
import { request } from "enact-client";
import { useDraft, useSubmit } from "enact-client/react";
import type { ReactNode } from "react";

import { Labelled } from "../labelled.tsx";
import { connection } from "../prefix.ts";
import { Problem } from "../problem.tsx";
import { Copyable } from "./copyable.tsx";
import { type Grant, grantsQuery } from "./grants.tsx";
import { ScopeChoices } from "./scope-choices.tsx";

interface TokenRequest {
  name: string;
  writes: boolean;
  /** The scopes to which the token is limited. If there are any, they replace `writes`. */
  scopes?: string[];
}

interface Created {
  secret: string;
  token: Grant;
}

export function NewToken(): ReactNode {
  const client = useQueryClient();
  const tokens = useQuery(grantsQuery("/tokens"));
  const [form, setForm] = useDraft<TokenRequest>("new-token", { name: "", writes: false });
  const scopes = form.scopes ?? [];

  const mint = useSubmit("new-token", async (typed: TokenRequest, idempotencyKey): Promise<Created> => {
    const access = typed.scopes?.length ? { scopes: typed.scopes } : { writes: typed.writes };
    const response = await request("/tokens", {
      ...connection,
      method: "POST",
      headers: { "content-type": "application/json", "idempotency-key": idempotencyKey },
      body: JSON.stringify({ name: typed.name, ...access }),
    });
    const created: Created = await response.json();

    setForm(undefined);
    client.setQueryData<Grant[]>(["/tokens"], (old = []) => [
      ...old.filter(({ id }) => id !== created.token.id),
      created.token,
    ]);
    void tokens.refetch();
    return created;
  });

  // The secret is shown only while its token is listed, so it goes as soon as the token is revoked.
  const shown = tokens.data?.some(({ id }) => id === mint.output?.token.id) ? mint.output : undefined;
  return (
    <>
      <form
        className="inline"
        onSubmit={(event) => {
          event.preventDefault();
          void mint.submit(form);
        }}
      >
        <Labelled label="Token name" name="name" error={mint.error}>
          {(control) => (
            <input
              {...control}
              dir="auto"
              required
              autoComplete="off"
              value={form.name}
              onChange={(event) => setForm({ ...form, name: event.target.value })}
            />
          )}
        </Labelled>
        <label className="check">
          <input
            type="checkbox"
            name="writes"
            checked={form.writes && scopes.length === 0}
            disabled={scopes.length > 0}
            onChange={(event) => setForm({ ...form, writes: event.target.checked })}
          />{" "}
          Can write
        </label>
        <ScopeChoices chosen={scopes} onChange={(chosen) => setForm({ ...form, scopes: chosen })} />
        <button className="primary" aria-busy={mint.isPending}>
          Create token
        </button>
        <Problem error={mint.error} />
      </form>
      {shown && <Copyable key={shown.secret} label="Your new token, shown once" text={shown.secret} autoFocus />}
    </>
  );
}
