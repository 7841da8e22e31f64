// Warns that a filter matched nothing, so that nobody takes the table's figures for a true zero.

import type { ReactNode } from "react";

import type { Table } from "../table.ts";

export function UnmatchedFilters({ table }: { table: Table }): ReactNode {
  return table.unmatched?.map(({ message }, place) => (
    <p key={place} className="enact-unmatched" role="note">
      <strong>
        <bdi>{message}</bdi>
      </strong>
    </p>
  ));
}
