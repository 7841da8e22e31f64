// Remembers which cell of a table the user has opened, and where the focus returns to afterwards.

import { type RefObject, useCallback, useRef, useState } from "react";

import { type TableCell, canDrillDown } from "../drill-down.ts";
import type { Table } from "../table.ts";

interface Opened {
  table: Table;
  cell: TableCell;
  /** Differs for each click, so that nothing that was loaded for an earlier click is shown. */
  key: number;
}

interface OpenCell {
  opened: Opened | undefined;
  /** This changes only with the table, so that a chart need not be drawn again after each click. */
  open: (cell: TableCell) => void;
  close: () => void;
}

/** `figure` is the element around the table, which gets the focus if no control in it opened the cell. */
export function useOpenCell(table: Table, figure: RefObject<HTMLElement | null>): OpenCell {
  const [opened, setOpened] = useState<Opened>();
  const opener = useRef<HTMLElement | SVGElement>(null);

  const open = useCallback(
    (cell: TableCell) => {
      if (!canDrillDown(table, cell)) return;

      const focused = document.activeElement as HTMLElement | SVGElement | null;
      const isOpener = figure.current?.contains(focused) && !focused?.closest(".enact-drill-down");
      opener.current = isOpener ? focused : null;
      setOpened((previous) => ({ table, cell, key: (previous?.key ?? 0) + 1 }));
    },
    [table, figure],
  );

  function close(): void {
    // The figure keeps the focus if the opener cannot take it, such as when its rows are now collapsed.
    figure.current?.focus({ preventScroll: true });
    opener.current?.focus();
    setOpened(undefined);
  }

  // After a refresh, the same position may hold another group.
  return { opened: opened?.table === table ? opened : undefined, open, close };
}
