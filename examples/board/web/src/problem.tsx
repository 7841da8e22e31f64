import type { ReactNode } from "react";

/** Shows an error's message, or nothing if there is no error. */
export function Problem({ error }: { error: Error | null | undefined }): ReactNode {
  return (
    error && (
      <p className="problem" role="alert">
        <bdi>{error.message}</bdi>
      </p>
    )
  );
}
