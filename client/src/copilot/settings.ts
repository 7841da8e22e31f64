// Passes the panel's props down to the components that show a message.

import { type ComponentType, createContext } from "react";

import type { TableCell } from "../drill-down.ts";
import type { Message, Row } from "../messages.ts";
import type { Table } from "../table.ts";
import { type CopilotTexts, ENGLISH } from "./texts.ts";

/** The props of the component with which an app draws a table's chart. */
export interface ChartProps {
  table: Table;
  /**
   * Call this when the user clicks a bar or a point, and the panel lists the rows behind it. It does
   * nothing for a cell that `canDrillDown` rejects, and is missing if no cell can be opened.
   */
  onDrillDown?: ((cell: TableCell) => void) | undefined;
}

/** Identifies one page of the rows behind a cell. */
export interface RowsRequest {
  action: string;
  table: Table;
  cell: TableCell;
  cursor?: string | undefined;
}

export interface Settings {
  texts: CopilotTexts;
  locale?: Intl.LocalesArgument;
  /** The prefix of the paths from which files are downloaded. */
  baseUrl?: string | undefined;
  Chart?: ComponentType<ChartProps> | undefined;
  AfterRow?: ComponentType<{ row: Row }> | undefined;
  AfterReply?: ComponentType<{ message: Message }> | undefined;
  /** Runs the call that produced a table again. Without this, tables cannot be refreshed. */
  refresh?: ((ref: string) => Promise<Table>) | undefined;
  /** Loads the rows behind a cell. Without this, cells cannot be opened. */
  loadRows?: ((request: RowsRequest, signal: AbortSignal) => Promise<Table>) | undefined;
}

export const SettingsContext = createContext<Settings>({ texts: ENGLISH });
