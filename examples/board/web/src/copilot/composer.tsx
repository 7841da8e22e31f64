import { ArrowUp, Square } from "lucide-react";
import { type ReactNode, type Ref, type SyntheticEvent, useState } from "react";

interface Props {
  box: Ref<HTMLTextAreaElement>;
  isReady: boolean;
  onSend: (text: string) => void;
  /** Stops the current turn. It is defined only while a turn is running. */
  onStop: (() => void) | undefined;
}

export function Composer({ box, isReady, onSend, onStop }: Props): ReactNode {
  const [text, setText] = useState("");
  const canSend = isReady && text.trim() !== "";

  function submit(event: SyntheticEvent): void {
    event.preventDefault();
    if (!canSend) return;
    onSend(text);
    setText("");
  }

  return (
    <form className="composer" onSubmit={submit}>
      <textarea
        ref={box}
        id="message"
        aria-label="Message"
        placeholder="Ask about the board, or change it"
        dir="auto"
        rows={1}
        maxLength={4000}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={(event) => {
          // While an input method (IME) is composing, Enter picks a word and must not submit.
          if (event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing) submit(event);
        }}
      />
      {onStop ? (
        <button key="stop" type="button" className="icon primary" title="Stop" onClick={onStop}>
          <Square />
        </button>
      ) : (
        <button className="icon primary" title="Send" disabled={!canSend}>
          <ArrowUp />
        </button>
      )}
    </form>
  );
}
