// The React hook that keeps a control in place until a double click on it is over.

import { useEffect, useRef, useState } from "react";

import { DOUBLE_CLICK_TIME } from "../react/double-clicks.ts";

/** Returns `isOn`, but stays true for the time of a double click after `isOn` has become true. */
export function useLingering(isOn: boolean): boolean {
  const [isRecent, setRecent] = useState(false);
  const since = useRef(0);

  useEffect(() => {
    if (isOn) {
      since.current = performance.now();
      setRecent(true);
      return undefined;
    }

    const left = Math.max(0, since.current + DOUBLE_CLICK_TIME - performance.now());
    const timer = setTimeout(() => setRecent(false), left);
    return () => clearTimeout(timer);
  }, [isOn]);

  return isOn || isRecent;
}
