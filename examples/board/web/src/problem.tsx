import type { ReactNode } from "react";

/** An error's message, if there is one. */
export function Problem({ error }: { error: Error | null | undefined }): ReactNode {
  return (
    error && (
      <p className="problem" role="alert">
        <bdi>{error.message}</bdi>
      </p>
    )
  );
}
