import { type ReactNode, type RefObject, useEffect } from "react";

interface Props {
  ref: RefObject<HTMLDialogElement | null>;
  heading: ReactNode;
  /** Whether a request is on its way. Escape then leaves the dialog open, so that an error is seen. */
  isBusy?: boolean;
  onClose: () => void;
  children: ReactNode;
}

/** A modal dialog that is open for as long as it is mounted. */
export function Dialog({ ref, heading, isBusy, onClose, children }: Props): ReactNode {
  useEffect(() => ref.current?.showModal(), [ref]);

  return (
    <dialog
      ref={ref}
      className="editor"
      aria-labelledby="editor"
      onCancel={(event) => isBusy && event.preventDefault()}
      onClose={onClose}
    >
      <h2 id="editor">{heading}</h2>
      {children}
    </dialog>
  );
}
