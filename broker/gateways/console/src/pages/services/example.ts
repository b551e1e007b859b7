import type { Catalogue, TypeField } from "../../api/types";

const MAX_DEPTH = 4;

const WELL_KNOWN: Record<string, unknown> = {
  "google.protobuf.Timestamp": "1970-01-01T00:00:00Z",
  "google.protobuf.Duration": "0s",
  "google.protobuf.Empty": {},
  "google.protobuf.Struct": {},
};

function exampleOfField(catalogue: Catalogue, field: TypeField, within: string[]): unknown {
  const { type, type_name = "" } = field;
  if (field.map_key) return {};
  if (field.repeated) return [];
  if (type === "message") return exampleOf(catalogue, type_name, within);
  if (type === "enum") return catalogue.enums[type_name]?.[0] ?? 0;
  if (type === "bool") return false;
  return type === "string" || type === "bytes" ? "" : 0;
}

/** A valid message of the type, to be filled in. Of each oneof it has the first field. */
export function exampleOf(catalogue: Catalogue, type: string, within: string[] = []): unknown {
  const fields = catalogue.types[type]?.fields;
  if (!fields || within.includes(type) || within.length >= MAX_DEPTH) return WELL_KNOWN[type] ?? null;
  const shown = fields.filter(
    (field) => !field.oneof || fields.find(({ oneof }) => oneof === field.oneof) === field,
  );
  return Object.fromEntries(
    shown.map((field) => [field.name, exampleOfField(catalogue, field, [...within, type])]),
  );
}
