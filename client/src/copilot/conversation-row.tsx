// One conversation in the list, with the forms that rename and delete it.

import {
  type KeyboardEvent,
  type ReactNode,
  type SyntheticEvent,
  use,
  useEffect,
  useId,
  useMemo,
  useRef,
  useState,
} from "react";

import { ConfirmButton } from "../react/confirm-button.tsx";
import { Icon } from "./icon.tsx";
import type { ListedConversation } from "./server.ts";
import { SettingsContext } from "./settings.ts";
import { describeError } from "./texts.ts";

interface Props {
  conversation: ListedConversation;
  isCurrent: boolean;
  onChoose: () => void;
  onRename: (title: string) => Promise<void>;
  onDelete: () => Promise<void>;
}

type Task = "rename" | "delete";

/** The server refuses a longer title. */
const LONGEST_TITLE = 200;

export function ConversationRow({ conversation, isCurrent, onChoose, onRename, onDelete }: Props): ReactNode {
  const { texts, locale } = use(SettingsContext);
  const { title, updated_at: updatedAt } = conversation;
  const [task, setTask] = useState<Task>();

  // Formatting is slow, and each key of a search renders up to a thousand rows.
  const time = useMemo(() => formatTime(new Date(updatedAt), locale), [updatedAt, locale]);

  // When a form closes, the focus returns to the button that opened it.
  const row = useRef<HTMLLIElement>(null);
  const lastTask = useRef<Task>(undefined);
  useEffect(() => {
    if (!task && lastTask.current) row.current?.querySelector<HTMLElement>(`[name=${lastTask.current}]`)?.focus();
    lastTask.current = task;
  }, [task]);

  const close = (): void => setTask(undefined);
  const labels = { rename: texts.renameConversation(title), delete: texts.deleteConversation(title) };

  return (
    <li ref={row} data-current={isCurrent}>
      {task === "rename" && <RenameForm label={labels.rename} title={title} onRename={onRename} onClose={close} />}
      {task === "delete" && <DeleteForm label={labels.delete} title={title} onDelete={onDelete} onClose={close} />}
      {!task && (
        <>
          <button type="button" className="enact-choice" title={title} aria-current={isCurrent} onClick={onChoose}>
            <bdi>{title}</bdi>{" "}
            <time className="enact-hint" dateTime={updatedAt}>
              {time}
            </time>
          </button>
          {(["rename", "delete"] as const).map((name) => (
            <button
              key={name}
              type="button"
              name={name}
              className="enact-icon-button"
              title={labels[name]}
              aria-label={labels[name]}
              onClick={() => setTask(name)}
            >
              <Icon name={name} />
            </button>
          ))}
        </>
      )}
    </li>
  );
}

interface FormProps {
  label: string;
  title: string;
  onClose: () => void;
}

function RenameForm({ label, title, onRename, onClose }: FormProps & Pick<Props, "onRename">): ReactNode {
  const { texts } = use(SettingsContext);
  const [typed, setTyped] = useState(title);
  const newTitle = typed.trim();

  async function save(): Promise<void> {
    if (newTitle !== title) await onRename(newTitle);
  }

  return (
    <RowForm label={label} onSubmit={save} onClose={onClose}>
      <input
        aria-label={texts.conversationTitle}
        dir="auto"
        autoFocus
        maxLength={LONGEST_TITLE}
        value={typed}
        onFocus={(event) => event.target.select()}
        onChange={(event) => setTyped(event.target.value)}
      />
      <div className="enact-buttons">
        <button type="button" onClick={onClose}>
          {texts.cancel}
        </button>
        <button type="submit" value="accept" disabled={newTitle === ""}>
          {texts.save}
        </button>
      </div>
    </RowForm>
  );
}

function DeleteForm({ label, title, onDelete, onClose }: FormProps & Pick<Props, "onDelete">): ReactNode {
  const { texts } = use(SettingsContext);
  const questionId = useId();

  return (
    <RowForm label={label} onSubmit={onDelete} onClose={onClose}>
      <bdi className="enact-title">{title}</bdi>
      <p id={questionId}>{texts.confirmDeletion}</p>
      <div className="enact-buttons" data-effect="destructive">
        <button type="button" autoFocus aria-describedby={questionId} onClick={onClose}>
          {texts.cancel}
        </button>
        <ConfirmButton type="submit" value="accept">
          {texts.delete}
        </ConfirmButton>
      </div>
    </RowForm>
  );
}

interface RowFormProps {
  label: string;
  onSubmit: () => Promise<void>;
  onClose: () => void;
  children: ReactNode;
}

/** A form that closes on Escape or once its request has succeeded, and otherwise says why it failed. */
function RowForm({ label, onSubmit, onClose, children }: RowFormProps): ReactNode {
  const { texts } = use(SettingsContext);
  const [request, setRequest] = useState<{ isPending?: boolean; error?: unknown }>({});

  async function submit(event: SyntheticEvent): Promise<void> {
    event.preventDefault();
    if (request.isPending) return;

    setRequest({ isPending: true });
    try {
      await onSubmit();
      onClose();
    } catch (error) {
      setRequest({ error });
    }
  }

  function closeOnEscape(event: KeyboardEvent): void {
    if (event.key !== "Escape") return;
    event.preventDefault();
    if (!event.nativeEvent.isComposing) onClose();
  }

  return (
    <form aria-label={label} aria-busy={request.isPending} onSubmit={submit} onKeyDown={closeOnEscape}>
      {children}
      {request.error !== undefined && (
        <p className="enact-error" role="alert">
          <bdi>{describeError(request.error, texts)}</bdi>
        </p>
      )}
    </form>
  );
}

/** Formats a time of today as its hour and minute, and an earlier one as its date. */
function formatTime(time: Date, locale: Intl.LocalesArgument): string {
  const isToday = time.toDateString() === new Date().toDateString();
  return time.toLocaleString(locale, isToday ? { timeStyle: "short" } : { dateStyle: "medium" });
}
