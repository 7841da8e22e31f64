// The component that shows the status of a copilot's tool call.

import type { ReactNode } from "react";

import { ownLink } from "../link.ts";
import type { Row } from "../messages.ts";

interface Props {
  row: Row;
  /** The text to show for each status. The defaults are in English. */
  statuses?: Partial<Record<Row["status"], string>>;
}

const STATUSES: Record<Row["status"], string> = {
  running: "Running",
  done: "Done",
  refused: "Refused",
  failed: "Failed",
  declined: "Declined",
  ended: "Not finished",
};

/**
 * Shows the status of one tool call that a copilot made. The label becomes a link only if the row's
 * link is on the page's own origin.
 */
export function ActionRow({ row, statuses }: Props): ReactNode {
  const link = ownLink(row.link);
  const label = <bdi>{row.label}</bdi>;
  return (
    <p className="enact-row" data-status={row.status} data-effect={row.effect}>
      {link ? <a href={link}>{label}</a> : label}{" "}
      <span className="enact-status">{statuses?.[row.status] ?? STATUSES[row.status] ?? row.status}</span>
    </p>
  );
}
