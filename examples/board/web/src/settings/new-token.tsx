import { useMutation, useQueryClient } from "@tanstack/react-query";
import { request } from "enact-client";
import type { ReactNode } from "react";

import { Labelled } from "../labelled.tsx";
import { Problem } from "../problem.tsx";
import { Copyable } from "./copyable.tsx";

export function NewToken(): ReactNode {
  const client = useQueryClient();
  const mint = useMutation({
    async mutationFn(form: HTMLFormElement): Promise<{ secret: string }> {
      const typed = new FormData(form);
      const body = JSON.stringify({ name: typed.get("name"), writes: typed.has("writes") });
      const response = await request("/tokens", {
        method: "POST",
        headers: { "content-type": "application/json" },
        body,
      });
      form.reset();
      return response.json();
    },
    onSuccess: () => client.invalidateQueries({ queryKey: ["/tokens"] }),
  });
  return (
    <>
      <form
        className="inline"
        onSubmit={(event) => {
          event.preventDefault();
          if (!mint.isPending) mint.mutate(event.currentTarget);
        }}
      >
        <Labelled label="Token name" name="name" error={mint.error}>
          {(control) => <input {...control} dir="auto" required autoComplete="off" />}
        </Labelled>
        <label className="check">
          <input type="checkbox" name="writes" /> Can write
        </label>
        <button className="primary">Create token</button>
        <Problem error={mint.error} />
      </form>
      {mint.data && (
        <Copyable key={mint.data.secret} label="Your new token, shown once" text={mint.data.secret} autoFocus />
      )}
    </>
  );
}
