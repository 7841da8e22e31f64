/** What a person has put in a form. A field that they left blank is absent. */
export type FormValues = Record<string, string | number | boolean | string[]>;

export interface Field {
  name: string;
  label: string;
  description: string | undefined;
  /** `choice` takes one of `choices`, and `choices` any number of them. */
  type:
    | "text"
    | "multiline"
    | "email"
    | "uri"
    | "date"
    | "date-time"
    | "integer"
    | "number"
    | "boolean"
    | "choice"
    | "choices";
  required: boolean;
  choices: readonly { value: string; label: string }[];
  initial: FormValues[string] | undefined;
}

/** The fields that a model's call left for the person to fill in. */
export interface Form {
  action: string;
  message: string;
  fields: readonly Field[];
  labels: { accept: string; decline: string; cancel: string };
}

/** MCP's form-mode elicitation, as a `data-elicitation` part holds it. */
export interface Elicitation extends Pick<Form, "action" | "labels"> {
  params: { message: string; requestedSchema: { properties: Record<string, Schema>; required?: string[] } };
  multiline: string[];
}

interface Schema {
  type?: string;
  title?: string;
  description?: string;
  format?: string;
  default?: FormValues[string];
  enum?: string[];
  oneOf?: { const: string; title: string }[];
  anyOf?: { const: string; title: string }[];
  items?: Schema;
}

const TYPES = ["email", "uri", "date", "date-time", "integer", "number", "boolean"] as const;

export function readForm({ action, labels, multiline, params }: Elicitation): Form {
  const { properties, required = [] } = params.requestedSchema;
  const fields = Object.entries(properties).map(([name, schema]): Field => {
    const { oneOf, anyOf, enum: words = [] } = schema.items ?? schema;
    const titled = (oneOf ?? anyOf)?.map((choice) => ({ value: choice.const, label: choice.title }));
    const choices = titled ?? words.map((value) => ({ value, label: value }));
    const plain = TYPES.find((type) => type === (schema.format ?? schema.type));
    const chosen = schema.items ? "choices" : "choice";
    return {
      name,
      label: schema.title ?? name,
      description: schema.description,
      type: choices.length > 0 ? chosen : (plain ?? (multiline.includes(name) ? "multiline" : "text")),
      required: required.includes(name),
      choices,
      initial: schema.default,
    };
  });
  return { action, message: params.message, fields, labels };
}
