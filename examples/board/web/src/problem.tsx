import { NetworkError } from "enact-client";
import { type ReactNode, useState } from "react";

import { useRecovery } from "./use-recovery.ts";

/** Shows an error's message, or nothing if there is no error. */
export function Problem({ error }: { error: Error | null | undefined }): ReactNode {
  const [outdated, setOutdated] = useState<Error>();
  useRecovery(() => {
    if (error instanceof NetworkError) setOutdated(error);
  });

  if (!error) return null;

  // The outage is over, but the request that failed has not been repeated yet.
  if (error === outdated) return <p className="quiet">The connection is back. You can try again.</p>;

  return (
    <p className="problem" role="alert">
      <bdi>{error.message}</bdi>
    </p>
  );
}
