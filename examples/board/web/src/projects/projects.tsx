import { useQuery } from "@tanstack/react-query";
import { actionQuery } from "enact-client/query";
import type { ReactNode } from "react";

import { listProjects } from "../actions.ts";
import { Problem } from "../problem.tsx";
import { type Team, inTeam } from "../session.ts";
import { ProjectRow } from "./project-row.tsx";

export function Projects({ team }: { team: Team }): ReactNode {
  const { data, error } = useQuery(actionQuery(listProjects, {}, { ...inTeam(team), touches: ["projects", "tasks"] }));
  const approver = team.role === "owner" ? "another of the team's owners" : "one of the team's owners";

  return (
    <main className="settings">
      <title>{`Projects · ${team.name} · Board`}</title>
      <h1>Projects</h1>
      <section aria-labelledby="projects">
        <h2 id="projects">
          <bdi>{team.name}</bdi>
        </h2>
        <p className="quiet">
          An archived project keeps its tasks, and takes no new ones.
          {team.role !== "viewer" &&
            ` If you ask to archive a project, ${approver} has to approve that. You can withdraw the request in your inbox.`}
        </p>
        <ul className="rows">
          {data?.projects.map((project) => (
            <ProjectRow key={project.id} team={team} project={project} />
          ))}
          {data?.projects.length === 0 && <li className="quiet">This team has no projects.</li>}
        </ul>
        <Problem error={error} />
      </section>
    </main>
  );
}
