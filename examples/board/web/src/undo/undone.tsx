// Remembers which journal entries the user has undone, so that all the buttons for one entry agree.

import { type ReactNode, createContext, useMemo, useState } from "react";

interface UndoneEntries {
  entries: readonly number[];
  add: (entries: readonly number[]) => void;
}

export const UndoneContext = createContext<UndoneEntries>({ entries: [], add: () => {} });

export function UndoneProvider({ children }: { children: ReactNode }): ReactNode {
  const [entries, setEntries] = useState<readonly number[]>([]);
  const value = useMemo<UndoneEntries>(
    () => ({ entries, add: (more) => setEntries((earlier) => [...earlier, ...more]) }),
    [entries],
  );

  return <UndoneContext value={value}>{children}</UndoneContext>;
}
