// Passes the panel's props down to the components that show a message.

import { type ComponentType, createContext } from "react";

import type { Message, Row } from "../messages.ts";
import type { Table } from "../table.ts";
import { type CopilotTexts, ENGLISH } from "./texts.ts";

export interface Settings {
  texts: CopilotTexts;
  locale?: Intl.LocalesArgument;
  /** The prefix of the paths from which files are downloaded. */
  baseUrl?: string | undefined;
  Chart?: ComponentType<{ table: Table }> | undefined;
  AfterRow?: ComponentType<{ row: Row }> | undefined;
  AfterReply?: ComponentType<{ message: Message }> | undefined;
  /** Runs the call that produced a table again. Without this, tables cannot be refreshed. */
  refresh?: ((ref: string) => Promise<Table>) | undefined;
}

export const SettingsContext = createContext<Settings>({ texts: ENGLISH });
