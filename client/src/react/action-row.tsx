// The component that shows the status of a copilot's tool call.

import type { ReactNode } from "react";

import { ownLink } from "../link.ts";
import type { Row } from "../messages.ts";

type ShownOutcome = Exclude<Row["outcome"], "awaiting-confirmation" | undefined>;

export type RowStatuses = Record<Row["status"] | ShownOutcome, string>;

interface Props {
  row: Row;
  /** The text to show for each status and each outcome. The defaults are in English. */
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
  "awaiting-approval": "Waiting for approval",
};

/**
 * Shows the status of one tool call that a copilot made. The label becomes a link only if the row's
 * link is on the page's own origin. On the same condition, the status of a call that is waiting for
 * approval links to its request. A call that is waiting for its confirmation card shows nothing.
 */
export function ActionRow({ row, statuses }: Props): ReactNode {
  if (row.outcome === "awaiting-confirmation") return null;

  const link = ownLink(row.link);
  const label = <bdi>{row.label}</bdi>;

  // An outcome that only a newer server knows is ignored.
  const status = row.outcome && row.outcome in STATUSES ? row.outcome : row.status;
  const statusText = statuses?.[status] ?? STATUSES[status] ?? status;
  const request = status === "awaiting-approval" ? ownLink(row.approval?.url) : undefined;

  return (
    <p className="enact-row" data-status={row.status} data-outcome={row.outcome} data-effect={row.effect}>
      {link ? <a href={link}>{label}</a> : label}{" "}
      {row.subject && (
        <>
          <bdi className="enact-subject">{row.subject}</bdi>{" "}
        </>
      )}
      <span className="enact-status">{request ? <a href={request}>{statusText}</a> : statusText}</span>
      {row.note && (
        <>
          {" "}
          <bdi className="enact-note">{row.note}</bdi>
        </>
      )}
    </p>
  );
}
