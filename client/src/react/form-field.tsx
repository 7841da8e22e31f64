// Renders the fields of a copilot's form, and reads their values.

import { type ReactNode, useId } from "react";

import type { Field, FormValues } from "../form.ts";

interface Props {
  field: Field;
  messages: readonly string[];
  disabled: boolean;
}

const INPUT_TYPES: Partial<Record<Field["type"], string>> = {
  email: "email",
  uri: "url",
  date: "date",
  "date-time": "datetime-local",
  integer: "number",
  number: "number",
};

/** Shows one field, with its label, description and error messages. */
export function FormField({ field, messages, disabled }: Props): ReactNode {
  const id = useId();
  const isInvalid = messages.length > 0;
  const notes = [field.description && `${id}-hint`, isInvalid && `${id}-error`].filter(Boolean).join(" ");
  const shared = {
    id,
    name: field.name,
    disabled,
    "aria-required": field.required && field.type !== "boolean",
    "aria-invalid": isInvalid,
    "aria-describedby": notes || undefined,
  };
  return (
    <div className="enact-field" data-type={field.type}>
      <label htmlFor={id}>
        <bdi>{field.label}</bdi>
      </label>
      {control(field, shared)}
      {field.description && (
        <p className="enact-hint" id={`${id}-hint`}>
          <bdi>{field.description}</bdi>
        </p>
      )}
      {isInvalid && (
        <p className="enact-error" id={`${id}-error`} role="alert">
          <bdi>{messages.join(" ")}</bdi>
        </p>
      )}
    </div>
  );
}

function control({ type, choices, initial }: Field, shared: object): ReactNode {
  const text = String(initial ?? "");
  switch (type) {
    case "boolean":
      return <input {...shared} type="checkbox" defaultChecked={initial === true} />;
    case "multiline":
      return <textarea {...shared} dir="auto" rows={3} defaultValue={text} />;
    case "choice":
    case "choices":
      return (
        <select
          {...shared}
          multiple={type === "choices"}
          defaultValue={type === "choice" ? text : ((initial ?? []) as string[])}
        >
          {type === "choice" && <option value="">—</option>}
          {choices.map(({ value, label }) => (
            <option key={value} value={value} dir="auto">
              {label}
            </option>
          ))}
        </select>
      );
    default:
      return (
        <input
          {...shared}
          dir="auto"
          type={INPUT_TYPES[type] ?? "text"}
          step={type === "number" || type === "date-time" ? "any" : undefined}
          autoComplete="off"
          defaultValue={type === "date-time" ? onTheLocalClock(text) : text}
        />
      );
  }
}

/** Converts a submitted form's data into the values that the server expects. */
export function valuesIn(data: FormData, fields: readonly Field[]): FormValues {
  const entries = fields.flatMap(({ name, type }): [string, FormValues[string]][] => {
    if (type === "boolean") return [[name, data.has(name)]];
    if (type === "choices") return [[name, data.getAll(name).map(String)]];
    const text = String(data.get(name) ?? "");
    if (text === "") return [];
    if (type === "date-time") return [[name, new Date(text).toISOString()]];
    // A JavaScript number above 2^53 loses digits, so such a value is sent as text, which the
    // server also accepts.
    const isNumber = (type === "integer" || type === "number") && Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER;
    return [[name, isNumber ? Number(text) : text]];
  });
  return Object.fromEntries(entries);
}

/** Converts an instant to local time, because a `datetime-local` input has no time zone. */
function onTheLocalClock(instant: string): string {
  const date = new Date(instant);
  if (Number.isNaN(date.getTime())) return "";
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}
