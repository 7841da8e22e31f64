import { type ReactNode, type RefObject, useEffect } from "react";

interface Props {
  ref: RefObject<HTMLDialogElement | null>;
  heading: ReactNode;
  onClose: () => void;
  children: ReactNode;
}

/** A modal dialog that is open for as long as it is mounted. */
export function Dialog({ ref, heading, onClose, children }: Props): ReactNode {
  useEffect(() => ref.current?.showModal(), [ref]);

  return (
    <dialog ref={ref} className="editor" aria-labelledby="editor" onClose={onClose}>
      <h2 id="editor">{heading}</h2>
      {children}
    </dialog>
  );
}
