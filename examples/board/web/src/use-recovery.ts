import { useTouch } from "enact-client/react";
import { useEffect, useEffectEvent } from "react";

/** Calls `listener` when the browser is online again, or the change feed has reconnected. */
export function useRecovery(listener: () => void): void {
  // The feed invalidates every key when it reconnects after an outage.
  useTouch(["*"], (touched) => {
    if (touched.includes("*")) listener();
  });

  const onOnline = useEffectEvent(listener);
  useEffect(() => {
    const mounted = new AbortController();
    addEventListener("online", () => onOnline(), { signal: mounted.signal });
    return () => mounted.abort();
  }, []);
}
