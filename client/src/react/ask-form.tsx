// The component that shows a copilot's form.

import { type ReactNode, useEffect, useId, useRef, useState } from "react";

import { ValidationError } from "../errors.ts";
import type { Form, FormValues } from "../form.ts";
import type { QuestionState } from "../messages.ts";
import { FormField, valuesIn } from "./form-field.tsx";

interface Props {
  form: Form;
  state: QuestionState;
  /**
   * Called with the form's values, or with `false` if the user declines. If the function throws,
   * the form shows the error.
   */
  onAnswer: (answer: FormValues | false) => unknown;
}

/**
 * Shows a form in which a copilot asks the user for input. The server validates the values, and
 * each of its error messages appears beside the field that it concerns.
 */
export function AskForm({ form, state, onAnswer }: Props): ReactNode {
  const id = useId();
  const element = useRef<HTMLFormElement>(null);
  const [isSending, setSending] = useState(false);
  const [error, setError] = useState<Error>();

  useEffect(() => {
    if (error) element.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
  }, [error]);

  async function answer(values: FormValues | false): Promise<void> {
    if (isSending) return;
    setSending(true);
    try {
      await onAnswer(values);
      setError(undefined);
    } catch (thrown) {
      setError(thrown instanceof Error ? thrown : new Error(String(thrown)));
    } finally {
      setSending(false);
    }
  }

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
      aria-busy={isSending}
      data-state={state}
      onSubmit={(event) => {
        event.preventDefault();
        void answer(valuesIn(new FormData(event.currentTarget), form.fields));
      }}
    >
      <p className="enact-title" id={id}>
        <bdi>{form.message}</bdi>
      </p>
      {form.fields.map((field) => (
        <FormField key={field.name} field={field} messages={messagesOf(field.name)} disabled={state !== "waiting"} />
      ))}
      {error && !isBesideFields && (
        <p className="enact-error" role="alert">
          <bdi>{[error.message, ...elsewhere.flatMap((path) => errors[path] ?? [])].join(" ")}</bdi>
        </p>
      )}
      {state === "waiting" && (
        <div className="enact-buttons">
          <button type="button" value="decline" onClick={() => void answer(false)}>
            <bdi>{form.labels.decline}</bdi>
          </button>
          <button type="submit" value="accept">
            <bdi>{form.labels.accept}</bdi>
          </button>
        </div>
      )}
    </form>
  );
}

/** Returns the field that an error's path belongs to. For example, `tags.0` belongs to `tags`. */
function fieldOf(path: string): string {
  return path.replace(/\.\d+$/, "");
}
