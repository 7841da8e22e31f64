// The panel's heading, with the buttons that list the conversations and start a new one.

import { type ReactNode, type Ref, use } from "react";

import { Icon } from "./icon.tsx";
import { SettingsContext } from "./settings.ts";

interface Props {
  headingId: string;
  badge: ReactNode;
  /** The list of conversations, if the copilot has one. */
  list: { id: string; isShown: boolean; onToggle: () => void } | undefined;
  listButton: Ref<HTMLButtonElement>;
  canStartNew: boolean;
  onStartNew: () => void;
}

export function Header({ headingId, badge, list, listButton, canStartNew, onStartNew }: Props): ReactNode {
  const { texts } = use(SettingsContext);

  return (
    <div className="enact-header">
      <Icon name="spark" />
      <div>
        <h2 id={headingId}>{texts.title}</h2>
        {badge}
      </div>
      {list && (
        <button
          ref={listButton}
          type="button"
          className="enact-icon-button"
          title={texts.conversations}
          aria-label={texts.conversations}
          aria-expanded={list.isShown}
          aria-controls={list.isShown ? list.id : undefined}
          onClick={list.onToggle}
        >
          <Icon name="history" />
        </button>
      )}
      <button
        type="button"
        className="enact-icon-button"
        title={texts.newConversation}
        aria-label={texts.newConversation}
        disabled={!canStartNew}
        onClick={onStartNew}
      >
        <Icon name="compose" />
      </button>
    </div>
  );
}
