import { useMutation, useQuery } from "@tanstack/react-query";
import { request, uri } from "enact-client";
import { type ReactNode, useRef } from "react";

import { Problem } from "../problem.tsx";

/** A token or a connected app. */
interface Grant {
  id: string;
  name: string | null;
  /** Where the app's OAuth redirects go. An app can choose any name, but it cannot fake this. */
  destination?: string;
  writes: boolean;
  last_used_at: string | null;
}

/** Lists the user's tokens or connected apps, each with a button that revokes it. */
export function Grants({ path, ifNone }: { path: "/tokens" | "/connections"; ifNone: string }): ReactNode {
  const list = useRef<HTMLUListElement>(null);
  const grants = useQuery({ queryKey: [path], queryFn: async (): Promise<Grant[]> => (await request(path)).json() });
  const revoke = useMutation({
    mutationFn: (id: string) => request(uri(`${path}/{id}`, { id }), { method: "DELETE" }),
    onSuccess: () => list.current?.focus(),
    onSettled: () => grants.refetch(),
  });
  return (
    <>
      <ul ref={list} className="grants" tabIndex={-1}>
        {grants.data?.map(({ id, name, destination, writes, last_used_at }) => (
          <li key={id}>
            <div>
              <bdi id={id}>{name ?? "Unnamed"}</bdi>
              <p className="quiet">
                {destination && (
                  <>
                    <bdi>{destination}</bdi> ·{" "}
                  </>
                )}
                {writes ? "Reads and writes" : "Reads"} ·{" "}
                {last_used_at ? `Last used ${new Date(last_used_at).toLocaleString()}` : "Never used"}
              </p>
            </div>
            <button className="danger" aria-describedby={id} onClick={() => revoke.mutate(id)}>
              Revoke
            </button>
          </li>
        ))}
        {grants.data?.length === 0 && <li className="quiet">{ifNone}</li>}
      </ul>
      <Problem error={grants.error ?? revoke.error} />
    </>
  );
}
