// The complete chat panel for a copilot.

import { type ComponentType, type ReactNode, useCallback, useEffect, useId, useMemo, useRef, useState } from "react";

import type { CopilotOptions } from "../ai-sdk.ts";
import { withDeadlines } from "../deadlines.ts";
import { ValidationError } from "../errors.ts";
import type { FormValues } from "../form.ts";
import { type Message, type Row, readMessages } from "../messages.ts";
import { useIgnoreDoubleClicks } from "../react/double-clicks.ts";
import { type Table, refreshTable } from "../table.ts";
import { Composer } from "./composer.tsx";
import { Conversation, type ConversationState } from "./conversation.ts";
import { Icon } from "./icon.tsx";
import { Log } from "./log.tsx";
import { Notices } from "./notices.tsx";
import { type Settings, SettingsContext } from "./settings.ts";
import { Suggestions } from "./suggestions.tsx";
import { type CopilotTexts, ENGLISH, describeError } from "./texts.ts";
import { useLingering } from "./use-lingering.ts";

/** The props of {@link CopilotPanel}. They include the options of `createCopilot`. */
export interface CopilotPanelProps extends Omit<CopilotOptions, "details"> {
  /** The copilot's path, such as `/teams/acme/copilot`. */
  path: string;
  /**
   * The path under which the actions are served, such as `/teams/acme/actions`. Tables have a
   * Refresh button only if this is set.
   */
  actions?: string | undefined;
  /**
   * Prompts that the user can send with one click. An empty conversation offers all of them, and
   * later the two that have gone unused for the longest.
   */
  suggestions?: readonly string[] | undefined;
  /** What to show while the conversation is empty. */
  welcome?: ReactNode;
  /** What to show beside the heading. */
  badge?: ReactNode;
  /**
   * The component that draws a table whose `chart.type` is `bar` or `line`. It may be `lazy`. If it
   * fails to load or to render, the panel shows the rows without a chart.
   */
  chart?: ComponentType<{ table: Table }> | undefined;
  /**
   * A component to show below each status row, such as an Undo button for a row that has an `entry`.
   * If it fails to render, the panel leaves it out.
   */
  afterRow?: ComponentType<{ row: Row }> | undefined;
  /**
   * A component to show below each of the copilot's messages, except while that message's turn is
   * running. If it fails to render, the panel leaves it out.
   */
  afterReply?: ComponentType<{ message: Message }> | undefined;
  /** Replacements for the panel's English text. */
  texts?: Partial<CopilotTexts> | undefined;
  /** The locale of numbers and dates. The default is the browser's locale. */
  locale?: Intl.LocalesArgument;
  /** A class for the root element, in addition to `enact-copilot`. */
  className?: string | undefined;
  /** The `id` of the text box, for a skip link. */
  inputId?: string | undefined;
}

/**
 * Shows the conversation with a copilot, and lets the user write to it and answer its questions.
 *
 * ```tsx
 * import { CopilotPanel } from "enact-client/copilot";
 * import "enact-client/copilot.css";
 *
 * export function Assistant() {
 *   return <CopilotPanel path="/teams/acme/copilot" actions="/teams/acme/actions" />;
 * }
 * ```
 *
 * The panel fills the height of its parent. If the connection is lost, it reconnects and shows what
 * the server has stored. On a page that calls `bindToUser`, typed text also survives a reload and
 * the end of the session.
 */
export function CopilotPanel(props: CopilotPanelProps): ReactNode {
  // Nothing from one conversation may remain on the page when it changes to another.
  return <Panel key={`${props.baseUrl} ${props.path}`} {...props} />;
}

function Panel(props: CopilotPanelProps): ReactNode {
  const { suggestions = [], welcome, badge, className, inputId } = props;
  const [conversation, state] = useConversation(props);
  const settings = useMemo(() => settingsOf(props), [props]);
  const messages = useMemo(() => readMessages(state.messages), [state.messages]);

  const headingId = useId();
  const root = useRef<HTMLElement>(null);
  const box = useRef<HTMLTextAreaElement>(null);
  useIgnoreDoubleClicks(root);

  const { texts } = settings;
  const isOpen = state.connection === "open";
  const wasJustRunning = useLingering(state.isRunning);

  /** Does what a button asks for, and then moves the focus away from that button. */
  function press(work: () => unknown): void {
    work();
    keepTheFocus(box.current);
  }

  const answer = useCallback(
    async (id: string, given: boolean | FormValues): Promise<void> => {
      try {
        await conversation.answer(id, given);
      } catch (cause) {
        throw cause instanceof ValidationError ? cause : new Error(describeError(cause, texts), { cause });
      }
      keepTheFocus(box.current);
    },
    [conversation, texts],
  );

  return (
    <section
      ref={root}
      className={className ? `enact-copilot ${className}` : "enact-copilot"}
      aria-labelledby={headingId}
      aria-busy={state.connection === "loading"}
    >
      <SettingsContext value={settings}>
        <div className="enact-header">
          <Icon name="spark" />
          <div>
            <h2 id={headingId}>{texts.title}</h2>
            {badge}
          </div>
          <button
            type="button"
            className="enact-icon-button"
            title={texts.newConversation}
            aria-label={texts.newConversation}
            disabled={!isOpen || state.isRunning}
            onClick={() => press(() => conversation.clear())}
          >
            <Icon name="compose" />
          </button>
        </div>
        <Log messages={messages} isRunning={state.isRunning} isCurrent={isOpen} welcome={welcome} onAnswer={answer} />
        <Notices state={state} onReload={() => press(() => conversation.reload())} />
        {isOpen && !wasJustRunning && (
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
          onSend={(text) => press(() => conversation.send(text))}
          onStop={() => press(() => conversation.stop())}
        />
      </SettingsContext>
    </section>
  );
}

/** Keeps a conversation open while the component is mounted, and returns it with its state. */
function useConversation(props: CopilotPanelProps): [Conversation, ConversationState] {
  const { path, page, onFollow, baseUrl, credentials, headers, fetch } = props;
  const [conversation] = useState(() => new Conversation(path));
  const [state, setState] = useState(conversation.state);

  useEffect(() => {
    conversation.options = { page, onFollow, baseUrl, credentials, headers, fetch };
  });
  useEffect(() => conversation.open(setState), [conversation]);

  return [conversation, state];
}

function settingsOf({
  texts,
  locale,
  chart,
  afterRow,
  afterReply,
  actions,
  baseUrl,
  credentials,
  headers,
  fetch,
}: CopilotPanelProps): Settings {
  const connection = { baseUrl, credentials, headers, fetch: withDeadlines(fetch) };
  const given = Object.entries(texts ?? {}).filter(([, text]) => text !== undefined);
  return {
    texts: { ...ENGLISH, ...Object.fromEntries(given) },
    locale,
    Chart: chart,
    AfterRow: afterRow,
    AfterReply: afterReply,
    refresh: actions === undefined ? undefined : (ref) => refreshTable(actions, ref, connection),
  };
}

/**
 * Moves the focus to the text box, because the pressed button is about to be removed or disabled.
 * This is skipped on touch screens, where focusing the box would open the keyboard.
 */
function keepTheFocus(box: HTMLTextAreaElement | null): void {
  if (matchMedia("(hover: hover)").matches) box?.focus();
}
