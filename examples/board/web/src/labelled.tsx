import { ValidationError } from "enact-client";
import { type ReactNode, useId } from "react";

interface Control {
  id: string;
  name: string;
  "aria-invalid": boolean;
  "aria-describedby": string | undefined;
}

interface Props {
  label: string;
  /** The name of the field in the action's input. */
  name: string;
  error: Error | undefined;
  children: (control: Control) => ReactNode;
}

/** Renders a form control with its label, and the server's validation errors for its field. */
export function Labelled({ label, name, error, children }: Props): ReactNode {
  const id = useId();
  const messages = error instanceof ValidationError ? error.errors[name] : undefined;
  return (
    <div className="field" data-name={name}>
      <label htmlFor={id}>{label}</label>
      {children({ id, name, "aria-invalid": !!messages, "aria-describedby": messages && `${id}-error` })}
      {messages && (
        <p className="problem" id={`${id}-error`} role="alert">
          <bdi>{messages.join(" ")}</bdi>
        </p>
      )}
    </div>
  );
}

/** Returns the error, or nothing if it is only about `fields`, which show their own errors. */
export function beyond(fields: string[], error: Error | undefined): Error | undefined {
  const named = error instanceof ValidationError ? Object.keys(error.errors) : [];
  return named.length > 0 && named.every((name) => fields.includes(name)) ? undefined : error;
}
