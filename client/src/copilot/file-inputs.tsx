// The three ways to attach a file: the picker, the clipboard and a drop.

import { type DOMAttributes, type DragEvent, type ReactNode, use, useRef, useState } from "react";

import { Icon } from "./icon.tsx";
import { SettingsContext } from "./settings.ts";

export type OnFiles = (files: File[]) => void;

export function FilePicker({ onFiles }: { onFiles: OnFiles }): ReactNode {
  const { texts } = use(SettingsContext);
  const input = useRef<HTMLInputElement>(null);

  return (
    <>
      <button
        type="button"
        className="enact-icon-button"
        title={texts.attach}
        aria-label={texts.attach}
        onClick={() => input.current?.click()}
      >
        <Icon name="attach" />
      </button>
      {/* An `accept` attribute would rule out text files whose type the system does not know. */}
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          onFiles(Array.from(target.files ?? []));
          // Otherwise the input would report no change if the user chose the same file again.
          target.value = "";
        }}
      />
    </>
  );
}

/** Returns the files that a paste should attach. */
export function pastedFiles({ files, types }: DataTransfer): File[] {
  // A spreadsheet or a word processor puts a picture of the copied text beside the text itself.
  const isCopiedText = types.includes("text/plain") && types.includes("text/html");
  return isCopiedText ? [] : Array.from(files);
}

/**
 * Returns whether files are being dragged over an element, and the props that let it accept them.
 * Without `onFiles`, the element leaves drags to the page.
 */
export function useFileDrop(onFiles: OnFiles | undefined): [isOver: boolean, props: DOMAttributes<HTMLElement>] {
  const [isOver, setOver] = useState(false);
  // A drag enters a child before it leaves the previous one, so only leaving the latest ends it.
  const entered = useRef<EventTarget>(null);
  if (!onFiles) return [false, {}];

  const props: DOMAttributes<HTMLElement> = {
    onDragEnter(event) {
      entered.current = event.target;
      setOver(acceptFiles(event));
    },
    onDragOver: acceptFiles,
    onDragLeave(event) {
      if (event.target === entered.current) setOver(false);
    },
    onDrop(event) {
      setOver(false);
      if (acceptFiles(event)) onFiles(Array.from(event.dataTransfer.files));
    },
  };
  return [isOver, props];
}

/** Returns whether a drag has files, and if so keeps the browser from opening them in place of the page. */
function acceptFiles(event: DragEvent): boolean {
  const hasFiles = event.dataTransfer.types.includes("Files");
  if (hasFiles) event.preventDefault();
  return hasFiles;
}
