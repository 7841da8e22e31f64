import { type UseQueryOptions, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { request, uri } from "enact-client";
import { type ReactNode, useRef } from "react";

import { connection } from "../prefix.ts";
import { Problem } from "../problem.tsx";
import { type Team, hasStatus } from "../session.ts";

/** A token or a connected app. */
export interface Grant {
  id: string;
  name: string | null;
  /** Where the app's OAuth redirects go. An app can choose any name, but it cannot fake this. */
  destination?: string;
  /** The id of the only team that it opens, if it is bound to one. */
  tenant: string | null;
  /** Whether it may run every Read, and every Write. */
  reads: boolean;
  writes: boolean;
  /** The scopes and the single actions that it may also run. */
  scopes: string[];
  last_used_at: string | null;
}

type Path = "/tokens" | "/connections";

interface Props {
  path: Path;
  teams: Team[];
  /** What a grant opens if it is not bound to a team. */
  ifUnbound: string;
  ifNone: string;
}

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function grantsQuery(path: Path): UseQueryOptions<Grant[]> {
  return { queryKey: [path], queryFn: async ({ signal }) => (await request(path, { ...connection, signal })).json() };
}

/** Lists the user's tokens or connected apps, each with a button that revokes it. */
export function Grants({ path, teams, ifUnbound, ifNone }: Props): ReactNode {
  const client = useQueryClient();
  const list = useRef<HTMLUListElement>(null);
  const grants = useQuery(grantsQuery(path));
  const revoke = useMutation({
    mutationFn: (id: string) => ensureRevoked(path, id),
    onSuccess(_, id) {
      client.setQueryData<Grant[]>([path], (old) => old?.filter((grant) => grant.id !== id));
      list.current?.focus();
    },
    // A request that got no reply may have taken effect, so the list is read again in every case.
    onSettled: () => void grants.refetch(),
  });

  function opens({ tenant }: Grant): string {
    if (tenant === null) return ifUnbound;
    return teams.find(({ id }) => `${id}` === tenant)?.name ?? "a team that you have left";
  }

  const isFailedOneListed = grants.data?.some(({ id }) => id === revoke.variables);
  return (
    <>
      <ul ref={list} className="rows" tabIndex={-1}>
        {grants.data?.map((grant) => (
          <li key={grant.id}>
            <div>
              <bdi id={grant.id}>{grant.name ?? "Unnamed"}</bdi>
              <p className="quiet">
                {grant.destination && (
                  <>
                    <bdi>{grant.destination}</bdi> ·{" "}
                  </>
                )}
                Opens <bdi>{opens(grant)}</bdi> · {describeAccess(grant)} ·{" "}
                {grant.last_used_at ? `Last used ${TIME.format(new Date(grant.last_used_at))}` : "Never used"}
              </p>
              {grant.scopes.length > 0 && (
                <p className="chips">
                  {grant.scopes.map((scope) => (
                    <span key={scope} className="chip">
                      {scope}
                    </span>
                  ))}
                </p>
              )}
            </div>
            <button className="danger" aria-describedby={grant.id} onClick={() => revoke.mutate(grant.id)}>
              Revoke
            </button>
          </li>
        ))}
        {grants.data?.length === 0 && <li className="quiet">{ifNone}</li>}
      </ul>
      <Problem error={(isFailedOneListed ? revoke.error : null) ?? grants.error} />
    </>
  );
}

function describeAccess({ reads, writes, scopes }: Grant): string {
  if (writes) return reads ? "Reads and writes" : "Writes";
  if (reads) return "Reads";
  return scopes.length > 0 ? "Limited to its scopes" : "Neither reads nor writes";
}

/** Revokes a grant. It may be gone already, for example if the reply to an earlier attempt was lost. */
async function ensureRevoked(path: Path, id: string): Promise<void> {
  try {
    await request(uri(`${path}/{id}`, { id }), { ...connection, method: "DELETE" });
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
  }
}
