// The text box, with the button that sends a message or stops a turn.

import { type ReactNode, type Ref, type SyntheticEvent, use } from "react";

import { ConfirmButton } from "../react/confirm-button.tsx";
import type { ConversationState } from "./conversation.ts";
import { Icon } from "./icon.tsx";
import { SettingsContext } from "./settings.ts";
import { useLingering } from "./use-lingering.ts";

interface Props {
  box: Ref<HTMLTextAreaElement>;
  inputId: string | undefined;
  state: ConversationState;
  onType: (text: string) => void;
  onSend: (text: string) => void;
  onStop: () => void;
}

export function Composer({ box, inputId, state, onType, onSend, onStop }: Props): ReactNode {
  const { texts } = use(SettingsContext);
  const isStopping = useLingering(state.isStopping);
  const showsStop = state.isRunning || isStopping;
  const canSend = state.connection === "open" && !state.isRunning && state.text.trim() !== "";

  function submit(event: SyntheticEvent): void {
    event.preventDefault();
    if (canSend) onSend(state.text);
  }

  return (
    <form className="enact-composer" onSubmit={submit}>
      <textarea
        ref={box}
        id={inputId}
        aria-label={texts.message}
        placeholder={texts.placeholder}
        dir="auto"
        rows={1}
        value={state.text}
        onChange={(event) => onType(event.target.value)}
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
        className="enact-icon-button"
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
          className="enact-icon-button"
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
