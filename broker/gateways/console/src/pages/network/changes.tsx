// The buttons and forms that add, remove, link and unlink nodes.
import { useCallback } from "preact/hooks";
import { Admin } from "../../api/admin";
import { useLoad } from "../../session/loading";
import { go } from "../../session/location";
import { useIdentity, useNode } from "../../session/session";
import { FormButton, type Submission } from "../../ui/dialog";
import { Checkbox, Input, Select, type Choice, type Entries } from "../../ui/fields";
import { notify } from "../../ui/notices";
import { Alert } from "../../ui/states";
import { endLinkAt, homeStatus, link, unlink } from "./linking";
import { cutOffWithout, isFleet, linkTo, revisionOf, type LeafProblem } from "./links";

const ADDRESS_HINT = "HOST:PORT or unix:PATH. Leave it empty if it is known already, or if that node dials.";
const ROLES: Choice[] = [
  ["", "As before; by default a leaf if it has no address"],
  ["leaf", "A leaf: it speaks only for itself"],
  ["relay", "It may carry other nodes' messages and requests"],
];

/** Only links with TLS tell leaves from other nodes. */
function RoleField() {
  const hint = "A node between two others must be allowed to carry. That also lets it administer this side.";
  return useNode().status.links_use_tls ? (
    <Select label="Its role" name="role" choices={ROLES} hint={hint} />
  ) : null;
}

const leafIn = (entries: Entries) => (entries.text("role") ? entries.text("role") === "leaf" : undefined);

export function AddNodeButton() {
  const { admin, status, refresh } = useNode();
  const add = async (entries: Entries) => {
    const name = entries.text("name");
    await admin.change(
      "add_node",
      { name, address: entries.text("address"), leaf: leafIn(entries) },
      { if_revision: "" },
    );
    // The node is added by now, so there is no going back for a question.
    if (entries.flag("link")) await link({ from: status.node, to: name }, true);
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
      <RoleField />
      <Checkbox label={`Link it to ${status.node}`} name="link" checked />
    </FormButton>
  );
}

export function LinkButton({ to, text = "Link nodes" }: { to: string; text?: string }) {
  const { status, refresh } = useNode();
  const save = async (entries: Entries, { insists }: Submission) => {
    const wanted = { from: entries.text("from"), to: entries.text("to"), address: entries.text("address") };
    await link({ ...wanted, leaf: leafIn(entries) }, insists).finally(refresh);
  };
  return (
    <FormButton text={text} icon="link" title="Link two nodes" node="" verb="Link" action={save}>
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
          suggestions={[...status.refused_nodes, ...status.nodes.map(({ name }) => name)]}
          required
        />
      </div>
      <Input label="Its address" name="address" hint={ADDRESS_HINT} />
      <RoleField />
    </FormButton>
  );
}

function CutOffWarning({ ends: [a, b] }: { ends: [string, string] }) {
  const home = useIdentity().node;
  const { value: lost } = useLoad(useCallback(async () => cutOffWithout(await homeStatus(), [a, b]), [a, b]));
  if (!lost?.length) return null;
  return (
    <Alert tone="warn" title={`This is the only path from ${home} to ${lost.join(", ")}`}>
      This console loses touch with them. Linking them again takes their own console or the command line
      there.
    </Alert>
  );
}

/** Runs a change that ends a link. If that cuts the node in view off, the console turns back to its own broker. */
function useCut() {
  const { status, refresh } = useNode();
  return async (ends: [string, string], change: () => Promise<unknown>) => {
    const lost = cutOffWithout(await homeStatus(), ends);
    await change().finally(refresh);
    if (lost.includes(status.node)) go("network", "", { node: "" });
  };
}

export function UnlinkButton({ ends }: { ends: [string, string] }) {
  const cut = useCut();
  const both = ends.join(" and ");
  return (
    <FormButton
      kind="quiet"
      icon="close"
      label={`Unlink ${both}`}
      title={`Unlink ${both}?`}
      node=""
      verb="Unlink"
      dangerous
      action={(_, { insists }) => cut(ends, () => unlink(ends, insists))}
    >
      <CutOffWarning ends={ends} />
      <p>
        Both nodes drop the link. Messages that wait for it take another path, or wait for one. Those that
        were sent on it and are not yet confirmed become dead letters.
      </p>
    </FormButton>
  );
}

/** Also removes a fleet. */
export function RemoveNodeButton({ name, small }: { name: string; small?: boolean }) {
  const { admin, status } = useNode();
  const cut = useCut();
  const ends: [string, string] = [status.node, name];
  const remove = async () => {
    const change = () => admin.change("remove_node", name, { if_revision: revisionOf(status, name) });
    await cut(ends, () => (admin.node ? endLinkAt(status.node, name, change) : change()));
    if (linkTo(status, name)?.up)
      notify(`Removed ${name} at ${status.node}. ${name} still declares the link.`, "warn");
    else notify(`Removed ${name}.`);
  };
  const look = small ? ({ kind: "quiet", label: `Remove ${name}` } as const) : { text: "Remove" };
  return (
    <FormButton {...look} icon="trash" title={`Remove ${name}?`} verb="Remove" dangerous action={remove}>
      <CutOffWarning ends={ends} />
      <p>
        {isFleet(name)
          ? `${status.node} drops its links to the fleet's members, and admits no others.`
          : `${status.node} forgets this node's address, and the links to it that were added here.`}
      </p>
    </FormButton>
  );
}

export function AllowCarryingButton({ problem: { at, leaf } }: { problem: LeafProblem }) {
  const { refresh } = useNode();
  const allow = async () => {
    await new Admin(at).change("add_node", { name: leaf, leaf: false });
    notify(`${at} lets ${leaf} carry other nodes' messages.`);
    refresh();
  };
  return (
    <FormButton
      text={`Let ${leaf} carry`}
      title={`Let ${leaf} carry other nodes' messages?`}
      node={at}
      verb="Allow"
      action={allow}
    >
      <p>
        {at} will believe what {leaf} passes on in other nodes' names, and take its admin requests. At {at},{" "}
        <code>waybill node add {leaf} --no-leaf</code> does the same.
      </p>
    </FormButton>
  );
}
