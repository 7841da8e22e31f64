// The text box and its files, with the button that sends a message or stops a turn.

import { type ClipboardEvent, type ReactNode, type Ref, type SyntheticEvent, use } from "react";

import { ConfirmButton } from "../react/confirm-button.tsx";
import type { ConversationState } from "./conversation-state.ts";
import { FilePicker, type OnFiles, pastedFiles } from "./file-inputs.tsx";
import { type AttachedFile, isRead } from "./file-tray.ts";
import { Icon } from "./icon.tsx";
import { SettingsContext } from "./settings.ts";
import { UnsentFiles } from "./unsent-files.tsx";
import { useLingering } from "./use-lingering.ts";

interface Props {
  box: Ref<HTMLTextAreaElement>;
  inputId: string | undefined;
  state: ConversationState;
  onType: (text: string) => void;
  /** This is `undefined` if the copilot accepts no files. */
  onAttach: OnFiles | undefined;
  onRemove: (file: AttachedFile) => void;
  onSend: () => void;
  onStop: () => void;
}

export function Composer({ box, inputId, state, onType, onAttach, onRemove, onSend, onStop }: Props): ReactNode {
  const { texts } = use(SettingsContext);
  const isStopping = useLingering(state.isStopping);
  const showsStop = state.isRunning || isStopping;
  const hasContent = state.text.trim() !== "" || state.files.length > 0;
  const canSend = state.connection === "open" && !state.isRunning && hasContent && state.files.every(isRead);

  function submit(event: SyntheticEvent): void {
    event.preventDefault();
    if (canSend) onSend();
  }

  function paste(event: ClipboardEvent): void {
    const files = pastedFiles(event.clipboardData);
    if (!onAttach || files.length === 0) return;

    event.preventDefault();
    onAttach(files);
  }

  return (
    <form className="enact-composer" onSubmit={submit}>
      <UnsentFiles files={state.files} refusals={state.fileRefusals} onRemove={onRemove} />
      {onAttach && <FilePicker onFiles={onAttach} />}
      <textarea
        ref={box}
        id={inputId}
        aria-label={texts.message}
        placeholder={texts.placeholder}
        dir="auto"
        rows={1}
        value={state.text}
        onChange={(event) => onType(event.target.value)}
        onPaste={paste}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || event.shiftKey) return;
          // While an input method (IME) is composing, Enter picks a word and must not submit.
          if (event.nativeEvent.isComposing) return;
          // A held key would send a refused message again as soon as it is back in the box.
          if (event.repeat) event.preventDefault();
          else submit(event);
        }}
      />
      <button
        type="submit"
        className="enact-icon-button enact-primary"
        title={texts.send}
        aria-label={texts.send}
        hidden={showsStop}
        disabled={!canSend}
      >
        <Icon name="send" />
      </button>
      {showsStop && (
        <ConfirmButton
          type="button"
          className="enact-icon-button enact-primary"
          title={texts.stop}
          aria-label={texts.stop}
          disabled={state.isStopping || !state.isRunning}
          onClick={onStop}
        >
          <Icon name="stop" />
        </ConfirmButton>
      )}
    </form>
  );
}
