// Flattens an action's input for a query string or a multipart form.

type Pair = [key: string, value: string | Blob];

/**
 * Flattens a value into form fields with names such as `author[name]` and `tags[0]`. `null` becomes
 * an empty string. An empty list cannot be expressed, so it is left out.
 */
export function pairsOf(value: unknown, key = ""): Pair[] {
  if (value === undefined) return [];
  if (value instanceof Blob) return [[key, value]];
  if (value === null || typeof value !== "object") return [[key, String(value ?? "")]];
  return Object.entries(value).flatMap(([name, inner]) => pairsOf(inner, key ? `${key}[${name}]` : name));
}
