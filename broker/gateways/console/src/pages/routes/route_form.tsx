import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Delivery, RouteFilter, RouteSettings } from "../../api/types";
import { useNode } from "../../session/session";
import { Button } from "../../ui/button";
import { FormButton } from "../../ui/dialog";
import { Input, Select, type Choice, type Entries } from "../../ui/fields";
import { notify } from "../../ui/notices";

export const DISTRIBUTIONS = { SEQUENTIAL: "In turn", RANDOM: "At random", ALL: "A copy to each" };
export const DELIVERIES: Choice[] = [
  ["PERSISTENT", "Persistent"],
  ["TRANSIENT", "Transient"],
  ["DIRECT", "Direct"],
];

type Target = RouteSettings["to"][number];

/**
 * A list of groups of fields, which the user can add to and take from. Each group's fields are named
 * "PREFIX.FIELD", and the entry `name` lists the prefixes.
 */
function Groups<Item>({
  name,
  noun,
  items,
  children,
}: {
  name: string;
  noun: string;
  items: Item[];
  children: (prefix: string, item?: Item) => ComponentChildren;
}) {
  const [numbers, setNumbers] = useState(items.length ? [...items.keys()] : [0]);
  const without = (number: number) =>
    numbers.length > 1 ? () => setNumbers(numbers.filter((each) => each !== number)) : undefined;
  return (
    <>
      <input type="hidden" name={name} value={numbers.map((number) => name + number).join(" ")} />
      {numbers.map((number) => (
        <div key={number} class="group" role="group" aria-label={noun}>
          <div class="fields">{children(name + number, items[number])}</div>
          <Button kind="quiet" icon="close" label={`Remove this ${noun}`} onClick={without(number)} />
        </div>
      ))}
      <div>
        <Button
          icon="plus"
          onClick={() => setNumbers([...numbers, Math.max(items.length - 1, ...numbers) + 1])}
        >
          Add a {noun}
        </Button>
      </div>
    </>
  );
}

const filterFields = (prefix: string, filter?: RouteFilter) => (
  <>
    <Input
      label="To application"
      name={`${prefix}.to_application`}
      defaultValue={filter?.to_application}
      placeholder="Any"
    />
    <Input
      label="To node"
      name={`${prefix}.to_node`}
      defaultValue={filter?.to_node}
      placeholder="Any"
      suggestions={["this"]}
    />
    <Input
      label="Method or service"
      name={`${prefix}.method`}
      defaultValue={filter?.method}
      placeholder="Any"
    />
    <Input
      label="From application"
      name={`${prefix}.from_application`}
      defaultValue={filter?.from_application}
      placeholder="Any"
    />
    <Input
      label="From node"
      name={`${prefix}.from_node`}
      defaultValue={filter?.from_node}
      placeholder="Any"
      suggestions={["this"]}
    />
    <Select
      label="Delivery"
      name={`${prefix}.delivery`}
      choices={[["", "Any"], ...DELIVERIES]}
      chosen={filter?.delivery}
    />
  </>
);

const targetFields = (prefix: string, target?: Target) => (
  <>
    <Input
      label="Address"
      name={`${prefix}.address`}
      defaultValue={target?.address}
      placeholder="NAME@NODE, or @NODE"
      required
    />
    <Input
      label="Weight"
      name={`${prefix}.weight`}
      type="number"
      min={1}
      max={1_000_000}
      defaultValue={String(target?.weight || 1)}
    />
  </>
);

function routeFrom(entries: Entries): RouteSettings {
  const filterAt = (prefix: string): RouteFilter => {
    const field = (name: keyof RouteFilter) => entries.text(`${prefix}.${name}`) || undefined;
    return {
      to_application: field("to_application"),
      to_node: field("to_node"),
      from_application: field("from_application"),
      from_node: field("from_node"),
      method: field("method"),
      delivery: field("delivery") as Delivery | undefined,
    };
  };
  return {
    name: entries.text("name"),
    nodes: entries.list("nodes"),
    distribution: entries.text("distribution") as RouteSettings["distribution"],
    match: entries.list("match").map(filterAt),
    to: entries.list("to").map((prefix) => ({
      address: entries.text(`${prefix}.address`),
      weight: Number(entries.text(`${prefix}.weight`)),
    })),
  };
}

/** Edits the route, or without one adds a route whose name is not `taken`. */
export function RouteButton({
  route,
  taken,
  onSaved,
}: {
  route?: RouteSettings;
  taken?: string[];
  onSaved: () => void;
}) {
  const { admin } = useNode();
  const save = async (entries: Entries) => {
    const entered = routeFrom(entries);
    if (taken?.includes(entered.name))
      throw new Error(`${entered.name} exists already. Edit it, or choose another name.`);
    await admin.ask("add_route", entered);
    notify(`${route ? "Saved" : "Added"} ${entered.name}.`);
    onSaved();
  };
  const words = route
    ? ({
        label: `Edit ${route.name}`,
        icon: "edit",
        kind: "quiet",
        title: `Edit ${route.name}`,
        verb: "Save",
      } as const)
    : ({ text: "Add route", icon: "plus", kind: "primary", title: "Add a route", verb: "Add" } as const);
  return (
    <FormButton {...words} wide action={save}>
      <div class="fields">
        {route ? (
          <input type="hidden" name="name" value={route.name} />
        ) : (
          <Input label="Name" name="name" required />
        )}
        <Select
          label="Distribution"
          name="distribution"
          choices={Object.entries(DISTRIBUTIONS)}
          chosen={route?.distribution}
        />
      </div>
      <input type="hidden" name="nodes" value={route?.nodes.join(" ")} />
      <fieldset class="stack">
        <legend>Messages that match any of these filters</legend>
        <Groups name="match" noun="filter" items={route?.match ?? []}>
          {filterFields}
        </Groups>
      </fieldset>
      <fieldset class="stack">
        <legend>Go to</legend>
        <Groups name="to" noun="destination" items={route?.to ?? []}>
          {targetFields}
        </Groups>
      </fieldset>
    </FormButton>
  );
}
