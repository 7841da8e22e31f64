// The component that shows the status of a copilot's tool call.

import type { ReactNode } from "react";

import { ownLink } from "../link.ts";
import type { Row } from "../messages.ts";

export type RowStatuses = Record<Row["status"] | "unknown", string>;

interface Props {
  row: Row;
  /** The text to show for each status, and for an unknown outcome. The defaults are in English. */
  statuses?: Partial<RowStatuses> | undefined;
}

const STATUSES: RowStatuses = {
  running: "Running",
  done: "Done",
  refused: "Refused",
  failed: "Failed",
  declined: "Declined",
  ended: "Not finished",
  unknown: "Outcome unknown",
};

/**
 * Shows the status of one tool call that a copilot made. The label becomes a link only if the row's
 * link is on the page's own origin.
 */
export function ActionRow({ row, statuses }: Props): ReactNode {
  const link = ownLink(row.link);
  const label = <bdi>{row.label}</bdi>;
  const status = row.outcome === "unknown" ? "unknown" : row.status;
  return (
    <p className="enact-row" data-status={row.status} data-outcome={row.outcome} data-effect={row.effect}>
      {link ? <a href={link}>{label}</a> : label}{" "}
      {row.subject && (
        <>
          <bdi className="enact-subject">{row.subject}</bdi>{" "}
        </>
      )}
      <span className="enact-status">{statuses?.[status] ?? STATUSES[status] ?? status}</span>
      {row.note && (
        <>
          {" "}
          <bdi className="enact-note">{row.note}</bdi>
        </>
      )}
    </p>
  );
}
