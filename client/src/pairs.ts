type Pair = [key: string, value: string | Blob];

/** An input as a form spells it: `author[name]`, `tags[0]`, and blank for null. An empty list has no spelling. */
export function pairsOf(value: unknown, key = ""): Pair[] {
  if (value === undefined) return [];
  if (value instanceof Blob) return [[key, value]];
  if (value === null || typeof value !== "object") return [[key, String(value ?? "")]];
  return Object.entries(value).flatMap(([name, inner]) => pairsOf(inner, key ? `${key}[${name}]` : name));
}
