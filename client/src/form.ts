// Converts the JSON Schema of a copilot's form into a list of fields that a page can render.

/** The values that a user entered in a form, by field name. A blank field is absent. */
export type FormValues = Record<string, string | number | boolean | string[]>;

/** One field of a {@link Form}. */
export interface Field {
  name: string;
  label: string;
  description: string | undefined;
  /**
   * The kind of input. In a `choice` field the user picks one of the `choices`, and in a `choices`
   * field any number of them.
   */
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
  /** The value that the field has when the form is first shown. */
  initial: FormValues[string] | undefined;
}

/** A form that asks the user for the input that a model's call left out or got wrong. */
export interface Form {
  action: string;
  message: string;
  fields: readonly Field[];
  labels: { accept: string; decline: string; cancel: string };
}

/** The data of a `data-elicitation` part, whose `params` are an MCP elicitation in form mode. */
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
