import type { Catalogue, TypeField } from "../../api/types";
import { Badge, Facts, type Fact } from "../../ui/layout";

/** The types that are named, and those that their fields lead to. */
function reachedFrom({ types }: Catalogue, roots: string[]) {
  const names = new Set(roots);
  // A set's loop also visits what is added during it.
  for (const name of names) types[name]?.fields.forEach(({ type_name }) => type_name && names.add(type_name));
  return [...names];
}

function factOf({
  name,
  type,
  type_name = type,
  map_key,
  repeated,
  optional,
  oneof,
  key,
  sensitive,
  comment,
}: TypeField): Fact {
  const written = map_key
    ? `map<${map_key}, ${type_name}>`
    : `${repeated ? "repeated " : optional ? "optional " : ""}${type_name}`;
  return [
    name,
    <>
      <code>{written}</code> {key && <Badge tone="accent">key</Badge>}{" "}
      {sensitive && <Badge tone="warn">sensitive</Badge>} {oneof && <Badge>one of {oneof}</Badge>}
      <p class="comment">{comment}</p>
    </>,
  ];
}

export function TypeDocs({ catalogue, roots }: { catalogue: Catalogue; roots: string[] }) {
  const describe = (name: string) => {
    const [type, values] = [catalogue.types[name], catalogue.enums[name]];
    if (!type && !values) return null;
    return (
      <div key={name} class="type">
        <h3>{name}</h3>
        <p class="comment">
          {values?.join(", ") ?? (type?.comment || (type?.fields.length ? "" : "No fields."))}
        </p>
        {!!type?.fields.length && <Facts facts={type.fields.map(factOf)} />}
      </div>
    );
  };
  return <>{reachedFrom(catalogue, roots).map(describe)}</>;
}
