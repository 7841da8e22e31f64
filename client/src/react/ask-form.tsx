// The component that shows a copilot's form.

import { type KeyboardEvent, type ReactNode, useEffect, useId, useRef, useState } from "react";

import { ValidationError } from "../errors.ts";
import type { Form, FormValues } from "../form.ts";
import { FormField, valuesIn } from "./form-field.tsx";
import { QuestionFooter, type QuestionProps } from "./question-footer.tsx";
import { readDraft, writeDraft } from "../drafts.ts";
import { useSubmit } from "./use-submit.ts";

interface Props extends QuestionProps {
  form: Form;
  /**
   * Called with the form's values, or with `false` if the user declines. If the function throws,
   * the form shows the error.
   */
  onAnswer: (answer: FormValues | false) => unknown;
  /**
   * The name under which the typed values are kept as a draft, so that they survive a reload and
   * the end of the session. See `useDraft`. Without a name, nothing is stored.
   */
  draftName?: string | undefined;
}

/**
 * Shows a form in which a copilot asks the user for input. The server validates the values, and
 * each of its error messages appears beside the field that it concerns.
 */
export function AskForm({ form, onAnswer, draftName, ...question }: Props): ReactNode {
  const id = useId();
  const element = useRef<HTMLFormElement>(null);
  const [draft] = useState(() => (draftName ? readDraft<FormValues>(draftName) : undefined));
  const answer = useSubmit(id, async (values: FormValues | false) => onAnswer(values));

  const isWaiting = question.state === "waiting";
  const error = isWaiting ? answer.error : undefined;
  useEffect(() => {
    if (error) element.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
  }, [error]);

  const valuesOf = (target: HTMLFormElement): FormValues => valuesIn(new FormData(target), form.fields);

  const errors = error instanceof ValidationError ? error.errors : {};
  const paths = Object.keys(errors);
  const messagesOf = (name: string): string[] =>
    paths.filter((path) => fieldOf(path) === name).flatMap((path) => errors[path] ?? []);
  const elsewhere = paths.filter((path) => !form.fields.some(({ name }) => name === fieldOf(path)));
  const isBesideFields = paths.length > 0 && elsewhere.length === 0;

  return (
    <form
      ref={element}
      className="enact-form"
      aria-labelledby={id}
      aria-busy={answer.isPending}
      data-state={question.state}
      data-held={question.isHeld}
      onChange={(event) => draftName && writeDraft(draftName, valuesOf(event.currentTarget))}
      onKeyDown={submitOnEnter}
      onSubmit={(event) => {
        event.preventDefault();
        if (isWaiting && !question.disabled) void answer.submit(valuesOf(event.currentTarget));
      }}
    >
      <p className="enact-title" id={id}>
        <bdi>{form.message}</bdi>
      </p>
      {form.fields.map((field) => (
        <FormField
          key={field.name}
          field={
            draft ? { ...field, initial: Object.hasOwn(draft, field.name) ? draft[field.name] : undefined } : field
          }
          messages={messagesOf(field.name)}
          disabled={!isWaiting}
        />
      ))}
      {error && !isBesideFields && (
        <p className="enact-error" role="alert">
          <bdi>{[error.message, ...elsewhere.flatMap((path) => errors[path] ?? [])].join(" ")}</bdi>
        </p>
      )}
      <QuestionFooter {...question} accepted="Submitted" labels={form.labels} onDecline={() => answer.submit(false)} />
    </form>
  );
}

/**
 * Submits the form when the user presses Enter in a field. The browser would do so by clicking the
 * submit button, which ignores clicks just after it has moved.
 */
function submitOnEnter(event: KeyboardEvent<HTMLFormElement>): void {
  if (event.key !== "Enter" || event.nativeEvent.isComposing || !(event.target instanceof HTMLInputElement)) return;

  event.preventDefault();
  if (!event.repeat) event.currentTarget.requestSubmit();
}

/** Returns the field that an error's path belongs to. For example, `tags.0` belongs to `tags`. */
function fieldOf(path: string): string {
  return path.replace(/\.\d+$/, "");
}
