import { useMutation } from "@tanstack/react-query";
import { Folders, LogOut, Settings } from "lucide-react";
import type { ReactNode } from "react";

import { InboxLink } from "./inbox/inbox-link.tsx";
import logo from "./logo.svg";
import { Problem } from "./problem.tsx";
import { type Session, type Team, endSession, pageOf } from "./session.ts";

interface Props {
  session: Session;
  team: Team | undefined;
  /** The path of the page that is shown. */
  path: string | undefined;
}

export function Header({ session, team, path }: Props): ReactNode {
  const leave = useMutation({ mutationFn: endSession });
  return (
    <header className="top">
      <span className="brand">
        <img src={logo} alt="" width={26} height={26} />
        <span className="if-wide">Board</span>
      </span>
      <nav aria-label="Teams">
        {session.teams.map((it) => (
          <a key={it.slug} href={pageOf(it)} aria-current={it === team && path === "/" ? "page" : undefined}>
            <bdi>{it.name}</bdi>
          </a>
        ))}
      </nav>
      {team && (
        <>
          <a
            className="place"
            href={pageOf(team, "/projects")}
            title="Projects"
            aria-current={path === "/projects" ? "page" : undefined}
          >
            <Folders /> <span className="if-wide">Projects</span>
          </a>
          <InboxLink team={team} isCurrent={path === "/inbox"} />
        </>
      )}
      <bdi className="person if-wide">{session.user.name}</bdi>
      <a
        className="icon"
        href={pageOf(team, "/settings")}
        title="Settings"
        aria-current={path === "/settings" ? "page" : undefined}
      >
        <Settings />
      </a>
      <button className="icon" title="Sign out" onClick={() => leave.mutate()}>
        <LogOut />
      </button>
      <Problem error={leave.error} />
    </header>
  );
}
