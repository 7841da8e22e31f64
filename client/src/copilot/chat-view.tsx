// Shows the open conversation: its messages, its notices, the suggestions and the text box.

import { type ReactNode, type RefObject, use, useCallback, useMemo } from "react";

import { ValidationError } from "../errors.ts";
import type { FormValues } from "../form.ts";
import { readMessages } from "../messages.ts";
import { Composer } from "./composer.tsx";
import { type OnFiles, useFileDrop } from "./file-inputs.tsx";
import { focusUnlessTouch } from "./focus.ts";
import { Icon } from "./icon.tsx";
import { Log } from "./log.tsx";
import { Notices } from "./notices.tsx";
import { SettingsContext } from "./settings.ts";
import { Suggestions } from "./suggestions.tsx";
import type { PanelState } from "./switcher.ts";
import { describeError } from "./texts.ts";
import { useLingering } from "./use-lingering.ts";

interface Props extends PanelState {
  box: RefObject<HTMLTextAreaElement | null>;
  inputId: string | undefined;
  suggestions: readonly string[];
  welcome: ReactNode;
  isHidden: boolean;
  onStartNew: () => void;
}

export function ChatView(props: Props): ReactNode {
  const { conversation, state, features, box, inputId, suggestions, welcome, isHidden, onStartNew } = props;
  const { texts } = use(SettingsContext);
  const messages = useMemo(() => readMessages(state.messages), [state.messages]);

  const isOpen = state.connection === "open";
  const wasJustRunning = useLingering(state.isRunning);

  const limits = features.attachments;
  const attach: OnFiles | undefined = limits && ((files) => press(() => conversation.tray.attach(files, limits)));
  const [isDraggedOver, dropProps] = useFileDrop(attach);

  /** Does what a button asks for, and then moves the focus away from that button. */
  function press(work: () => unknown): void {
    work();
    focusUnlessTouch(box.current);
  }

  const answer = useCallback(
    async (id: string, given: boolean | FormValues): Promise<void> => {
      try {
        await conversation.answer(id, given);
      } catch (cause) {
        throw cause instanceof ValidationError ? cause : new Error(describeError(cause, texts), { cause });
      }
      focusUnlessTouch(box.current);
    },
    [conversation, texts, box],
  );

  return (
    <div className="enact-chat" hidden={isHidden} {...dropProps}>
      <Log
        key={conversation.localId}
        messages={messages}
        isRunning={state.isRunning}
        isCurrent={isOpen}
        welcome={welcome}
        onAnswer={answer}
      />
      <Notices
        state={state}
        onReload={() => press(() => conversation.reload())}
        onDelete={() => press(() => conversation.clear())}
        onStartNew={features.conversations ? onStartNew : undefined}
      />
      {isOpen && !wasJustRunning && state.files.length === 0 && (
        <Suggestions
          prompts={suggestions}
          messages={messages}
          onChoose={(prompt) => press(() => conversation.send(prompt))}
        />
      )}
      <Composer
        box={box}
        inputId={inputId}
        state={state}
        onType={(text) => conversation.type(text)}
        onAttach={attach}
        onRemove={(file) => press(() => conversation.tray.remove([file]))}
        onSend={() => press(() => conversation.send(state.text, state.files))}
        onStop={() => press(() => conversation.stop())}
      />
      {isDraggedOver && (
        <p className="enact-drop">
          <Icon name="attach" /> {texts.dropFiles}
        </p>
      )}
    </div>
  );
}
