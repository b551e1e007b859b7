import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Delivery, Route, RouteFilter, RouteSettings } from "../../api/types";
import { isRelease01, useNode } from "../../session/session";
import { Button } from "../../ui/button";
import { FormDialog, type Submission } from "../../ui/dialog";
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
          repeats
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

/** Edits the route as it was when the dialog opened, or without one adds a route. */
export function RouteDialog({
  edited,
  onSaved,
  onClose,
}: {
  edited?: Route;
  onSaved: () => void;
  onClose: () => void;
}) {
  const { admin, status } = useNode();
  const route = edited?.settings;
  // A node of release 0.1 would replace the route without a word.
  const checkIsNew = async (name: string) => {
    const { routes } = await admin.ask("list_routes", {});
    if (routes.some(({ settings }) => settings.name === name)) throw new Error(`${name} exists already.`);
  };
  const save = async (entries: Entries, { insists }: Submission) => {
    const entered = routeFrom(entries);
    if (!edited && isRelease01(status)) await checkIsNew(entered.name);
    await admin.change("add_route", entered, {
      if_revision: edited?.revision ?? "",
      stop_at_concerns: !insists,
    });
    notify(`${route ? "Saved" : "Added"} ${entered.name}.`);
    onSaved();
  };
  const words = route ? { title: `Edit ${route.name}`, verb: "Save" } : { title: "Add a route", verb: "Add" };
  return (
    <FormDialog {...words} wide action={save} onClose={onClose}>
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
    </FormDialog>
  );
}
