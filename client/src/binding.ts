// The user that the page is bound to. This is all that a request needs of `session.ts`, which an app
// that does not bind its pages therefore never loads.

export interface Binding {
  /** The user's primary key, percent-encoded. */
  user: string;
  /** Whether the page has been told to leave. */
  hasLeft: boolean;
  /** Called with the error code of each failed request that named the user. */
  onError: (code: string) => void;
}

export const page: { binding?: Binding | undefined } = {};
