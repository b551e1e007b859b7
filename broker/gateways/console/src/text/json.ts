type JsonObject = Record<string, unknown>;

export const isJsonObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Parses what a user has typed. It refuses a number that JavaScript would round. */
export function parseObject(text: string): JsonObject {
  const value: unknown = JSON.parse(text, (name, member) => {
    if (typeof member === "number" && Math.abs(member) > Number.MAX_SAFE_INTEGER)
      throw new Error(`The number in “${name}” is too large to be kept exactly. Put it in quotes.`);
    return member;
  });
  if (!isJsonObject(value)) throw new Error("Write a JSON object, in braces.");
  return value;
}

/** The merge patch (RFC 7396) that turns one object into the other. What is unchanged stays out of it. */
export function mergePatch(before: JsonObject, after: JsonObject): JsonObject {
  const [old, next] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  const changeOf = (name: string): [string, unknown][] => {
    const [a, b] = [old.get(name), next.get(name)];
    if (JSON.stringify(a) === JSON.stringify(b)) return [];
    return [[name, isJsonObject(a) && isJsonObject(b) ? mergePatch(a, b) : (b ?? null)]];
  };
  return Object.fromEntries([...new Set([...old.keys(), ...next.keys()])].flatMap(changeOf));
}
