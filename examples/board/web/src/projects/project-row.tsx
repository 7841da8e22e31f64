import { callAction } from "enact-client";
import { useApproval, useDraft, useSubmit } from "enact-client/react";
import { Archive, Clock } from "lucide-react";
import { type ReactNode, useEffect, useId } from "react";

import { type ListedProject, archiveProject } from "../actions.ts";
import { Problem } from "../problem.tsx";
import { type Team, actionsOf, inTeam } from "../session.ts";

/** Shows a project, with a button that asks to archive it and the state of that request. */
export function ProjectRow({ team, project }: { team: Team; project: ListedProject }): ReactNode {
  const nameId = useId();
  const name = `${team.slug}/archive-project/${project.id}`;

  // The call ends with a request for approval. If it is sent again, it finds the same request.
  const archive = useSubmit(name, (id: number, idempotencyKey) =>
    callAction(archiveProject, { project: id }, { ...inTeam(team), idempotencyKey }),
  );

  // The request's id is kept as a draft, so that the row still follows it after a reload.
  const [requestId, setRequestId] = useDraft<string | undefined>(name, undefined);
  const latestId = archive.approval?.id;
  useEffect(() => {
    if (latestId && latestId !== requestId) setRequestId(latestId);
  }, [latestId, requestId, setRequestId]);

  const { approval } = useApproval(actionsOf(team), project.archived ? undefined : requestId);
  const isWaiting = approval ? ["pending", "approved"].includes(approval.state) : latestId !== undefined;

  return (
    <li>
      <div>
        <bdi id={nameId}>{project.name}</bdi>
        <p className="quiet">{project.open_tasks === 1 ? "1 open task" : `${project.open_tasks} open tasks`}</p>
      </div>
      {project.archived && <span className="chip">Archived</span>}
      {!project.archived && team.role !== "viewer" && (
        // The button stays in place while the request waits, so that it keeps the focus.
        <button
          aria-describedby={nameId}
          aria-busy={archive.isPending}
          aria-disabled={isWaiting}
          aria-live="polite"
          onClick={isWaiting ? undefined : () => void archive.submit(project.id)}
        >
          {isWaiting ? <Clock /> : <Archive />} {isWaiting ? "Waiting for approval" : "Ask to archive"}
        </button>
      )}
      {approval?.error && (
        <p className="quiet" role="status">
          <bdi>{approval.error.message}</bdi> {approval.error.reason && <q dir="auto">{approval.error.reason}</q>}
        </p>
      )}
      <Problem error={archive.error} />
    </li>
  );
}
