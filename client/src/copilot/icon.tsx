// The panel's icons. They are inline, so that the panel loads no image and needs no icon library.

import type { ReactNode } from "react";

const PATHS = {
  spark: "M12 3l2.2 6.8L21 12l-6.8 2.2L12 21l-2.2-6.8L3 12l6.8-2.2z",
  compose: "M11 4H6a2 2 0 0 0-2 2v12a2 2 0 0 0 2 2h12a2 2 0 0 0 2-2v-5M18 3l3 3-8.5 8.5-4 1 1-4z",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  refresh: "M20 12a8 8 0 1 1-2.6-5.9L20 8.5M20 3.5v5h-5",
  suggestion: "M5 5v6a3 3 0 0 0 3 3h11M15 10l4 4-4 4",
};

export function Icon({ name }: { name: keyof typeof PATHS }): ReactNode {
  return (
    <svg className="enact-icon" viewBox="0 0 24 24" width="16" height="16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
