// Adding, removing, linking and unlinking. The brokers at both ends of a link must declare it, so each change goes
// to both where it can.
import { Admin } from "../../api/admin";
import { hasCode } from "../../api/http";
import type { Status } from "../../api/types";
import { useNode } from "../../session/session";
import { FormButton } from "../../ui/dialog";
import { Checkbox, Input, Select, type Entries } from "../../ui/fields";
import { notify } from "../../ui/notices";
import { errorText } from "../../ui/states";
import { byDistance } from "./topology";

const ADDRESS_HINT = "HOST:PORT or unix:PATH. Leave it empty if it is known already, or if that node dials.";

const isReachable = (status: Status, node: string) =>
  status.nodes.some(({ name, reachable }) => name === node && reachable);

async function link(status: Status, from: string, to: string, address: string) {
  if (address) await new Admin(from).ask("add_node", { name: to, address });
  await new Admin(from).ask("link", { from, to });
  if (!isReachable(status, to)) {
    return notify(
      `Linked ${from} to ${to}. The link comes up once ${to} declares it too, as with “waybill node link ${from}”.`,
      "warn",
    );
  }
  await new Admin(to).ask("link", { from: to, to: from }).then(
    () => notify(`Linked ${from} and ${to}.`),
    (error) => notify(`Linked ${from} to ${to}, but ${to} must declare it too: ${errorText(error)}`, "warn"),
  );
}

async function unlink(near: string, far: string) {
  await new Admin(near).ask("link", { from: near, to: far, remove: true });
  const done = () => notify(`Unlinked ${near} and ${far}.`);
  await new Admin(far)
    .ask("link", { from: far, to: near, remove: true })
    .then(done, (error) =>
      hasCode(error, "NOT_FOUND")
        ? done()
        : notify(
            `Unlinked ${near} from ${far}, which may still declare the link: ${errorText(error)}`,
            "warn",
          ),
    );
}

export function AddNodeButton() {
  const { admin, status, refresh } = useNode();
  const add = async (entries: Entries) => {
    const name = entries.text("name");
    await admin.ask("add_node", { name, address: entries.text("address") });
    if (entries.flag("link")) await link(status, status.node, name, "");
    else notify(`Added ${name}.`);
    refresh();
  };
  return (
    <FormButton text="Add node" icon="plus" kind="primary" title="Add a node" verb="Add" action={add}>
      <Input label="Name" name="name" hint="A final * admits a fleet, as in shop-*." required />
      <Input
        label="Address"
        name="address"
        placeholder="hub.example.com:10905"
        hint="HOST:PORT or unix:PATH. A node without one dials out."
      />
      <Checkbox label={`Link it to ${status.node}`} name="link" checked />
    </FormButton>
  );
}

export function LinkButton({ to }: { to: string }) {
  const { status, refresh } = useNode();
  const save = async (entries: Entries) => {
    await link(status, entries.text("from"), entries.text("to"), entries.text("address"));
    refresh();
  };
  return (
    <FormButton text="Link nodes" icon="link" title="Link two nodes" verb="Link" action={save}>
      <div class="fields">
        <Select
          label="From"
          name="from"
          choices={status.nodes.filter(({ reachable }) => reachable).map(({ name }) => name)}
          chosen={status.node}
        />
        <Input
          label="To"
          name="to"
          defaultValue={to}
          suggestions={status.nodes.map(({ name }) => name)}
          required
        />
      </div>
      <Input label="Its address" name="address" hint={ADDRESS_HINT} />
    </FormButton>
  );
}

export function UnlinkButton({ ends: [a, b] }: { ends: [string, string] }) {
  const { status, refresh } = useNode();
  // The end on this side of the link goes first: the other one's answer could not come back.
  const isNearer = (end: string) => byDistance(status).find((name) => name === a || name === b) === end;
  const remove = () => (isNearer(b) ? unlink(b, a) : unlink(a, b)).finally(refresh);
  return (
    <FormButton
      kind="quiet"
      icon="close"
      label={`Unlink ${a} and ${b}`}
      title={`Unlink ${a} and ${b}?`}
      verb="Unlink"
      dangerous
      action={remove}
    >
      <p>
        Messages that wait for this link take another path, or wait for one. Those that were sent on it and
        are not yet confirmed become dead letters.
      </p>
    </FormButton>
  );
}

export function RemoveNodeButton({ name }: { name: string }) {
  const { admin, status, refresh } = useNode();
  const remove = async () => {
    await admin.ask("remove_node", name);
    notify(`Removed ${name}.`);
    refresh();
  };
  return (
    <FormButton text="Remove" icon="trash" title={`Remove ${name}?`} verb="Remove" dangerous action={remove}>
      <p>{status.node} forgets this node's address, and the links to it that were added here.</p>
    </FormButton>
  );
}
