import { useQuery } from "@tanstack/react-query";
import { request } from "enact-client";
import { type ReactNode, useId } from "react";

import { connection } from "../prefix.ts";
import { Problem } from "../problem.tsx";

interface Scope {
  name: string;
  description: string;
}

interface Props {
  chosen: string[];
  onChange: (chosen: string[]) => void;
}

/** Shows a checkbox for each of the board's scopes. */
export function ScopeChoices({ chosen, onChange }: Props): ReactNode {
  const hintId = useId();
  const scopes = useQuery({
    queryKey: ["/scopes"],
    queryFn: async ({ signal }): Promise<Scope[]> => (await request("/scopes", { ...connection, signal })).json(),
    staleTime: Infinity,
  });

  return (
    <fieldset className="scopes" aria-describedby={hintId}>
      <legend>Scopes</legend>
      <p id={hintId} className="quiet">
        Choose scopes to limit the token to them. Without any, it can read everything.
      </p>
      {scopes.data?.map(({ name, description }) => (
        <div key={name}>
          <label>
            <input
              type="checkbox"
              name="scopes"
              value={name}
              aria-describedby={`${hintId}-${name}`}
              checked={chosen.includes(name)}
              onChange={({ target }) =>
                onChange(target.checked ? [...chosen, name] : chosen.filter((it) => it !== name))
              }
            />
            <code>{name}</code>
          </label>
          <p id={`${hintId}-${name}`} className="quiet">
            {description}
          </p>
        </div>
      ))}
      <Problem error={scopes.error} />
    </fieldset>
  );
}
