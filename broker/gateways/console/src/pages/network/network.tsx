import { useState } from "preact/hooks";
import type { KnownNode, Link } from "../../api/types";
import { href } from "../../session/location";
import { useIdentity, useMayChange, useNode } from "../../session/session";
import { count, counted, size } from "../../text/quantities";
import { Button, LinkLikeButton } from "../../ui/button";
import { Badge, Card, Facts, Page, type Fact } from "../../ui/layout";
import { Empty } from "../../ui/states";
import { Amount, Table, type Column } from "../../ui/table";
import { AddNodeButton, LinkButton, RemoveNodeButton, UnlinkButton } from "./changes";
import { Fleets } from "./fleets";
import { Graph } from "./graph";
import { addressOf, problemOf } from "./links";
import { usePositions } from "./positions";
import { NetworkProblems } from "./problems";
import { edgesOf, nodesToDraw } from "./topology";

const MOST_LISTED = 8;

function Neighbours({ node: { name, links } }: { node: KnownNode }) {
  const mayChange = useMayChange();
  return (
    <ul class="neighbours" aria-label="Links">
      {links.slice(0, MOST_LISTED).map((other) => (
        <li key={other}>
          <span>
            Linked to <strong>{other}</strong>
          </span>
          {mayChange && <UnlinkButton ends={[name, other]} />}
        </li>
      ))}
      {links.length > MOST_LISTED && <li class="muted">and {count(links.length - MOST_LISTED)} more</li>}
      {links.length === 0 && <li class="muted">No links</li>}
    </ul>
  );
}

function NodePanel({ node }: { node: KnownNode }) {
  const { status } = useNode();
  const home = useIdentity().node;
  const mayChange = useMayChange();
  const isHere = node.name === status.node;
  const ownEnds = status.nodes.find(({ name }) => name === status.node)?.ends ?? [];
  const isLeaf = ownEnds.some((end) => end.node === node.name && end.leaf);
  const badge = isHere ? (
    <Badge tone="accent">This node</Badge>
  ) : (
    <Badge tone={node.reachable ? "good" : "bad"}>{node.reachable ? "Reachable" : "Out of reach"}</Badge>
  );
  const facts: Fact[] = [
    ["Address", addressOf(status, node.name)],
    ["Role", isLeaf && `A leaf for ${status.node}`],
    ["Through", node.next_node !== node.name && node.next_node],
    [
      "Applications",
      node.applications.slice(0, MOST_LISTED).join(", ") +
        (node.applications.length > MOST_LISTED ? ", …" : "") || "None known",
    ],
  ];
  return (
    <Card title={node.name} actions={badge} padded>
      <Facts facts={facts} />
      <Neighbours node={node} />
      {!isHere && (
        <div class="row">
          {node.reachable && (
            <a class="button" href={href("overview", "", { node: node.name === home ? "" : node.name })}>
              Open
            </a>
          )}
          {mayChange && <RemoveNodeButton name={node.name} />}
        </div>
      )}
    </Card>
  );
}

function LinkTable({ onSelect }: { onSelect: (name: string) => void }) {
  const { status } = useNode();
  const columns: Column<Link>[] = [
    {
      name: "Node",
      kind: "clipped",
      cell: ({ node }) => <LinkLikeButton onClick={() => onSelect(node)}>{node}</LinkLikeButton>,
    },
    { name: "State", cell: ({ up }) => <Badge tone={up ? "good" : "bad"}>{up ? "Up" : "Down"}</Badge> },
    {
      name: "Address",
      cell: ({ address }) => (address ? <code>{address}</code> : <span class="muted">None</span>),
    },
    { name: "Problem", kind: "wrapped", cell: (link) => problemOf(status, link) },
    { name: "Backlog", kind: "number", cell: ({ messages }) => <Amount of={messages} /> },
    {
      name: "Size",
      kind: "number",
      cell: ({ bytes }) => <span class={Number(bytes) ? "" : "muted"}>{size(bytes)}</span>,
    },
  ];
  const empty = (
    <Empty icon="link" title="No links">
      Link this node to another, and messages for NAME@NODE travel there by themselves.
    </Empty>
  );
  return (
    <Card title={`Links of ${status.node}`}>
      <Table columns={columns} rows={status.links} keyOf={({ node }) => node} empty={empty} />
    </Card>
  );
}

const LEGEND = (
  <ul class="row legend">
    <li class="good">Up</li>
    <li class="bad">Down</li>
    <li class="neutral">Not known</li>
  </ul>
);

export function Network() {
  const { status } = useNode();
  const [chosen, setChosen] = useState(status.node);
  const named = (wanted: string) => status.nodes.find(({ name }) => name === wanted);
  const selected = named(chosen) ?? named(status.node);
  const nodes = nodesToDraw(status);
  const edges = edgesOf(status, nodes);
  const positions = usePositions(nodes, edges);
  const drawn = nodes.length < status.nodes.length ? ` ${nodes.length} are drawn, neighbours first.` : "";
  const actions = useMayChange() && (
    <>
      <LinkButton to={selected?.name === status.node ? "" : chosen} />
      <AddNodeButton />
    </>
  );
  return (
    <Page
      title="Network"
      lead={`${counted(status.nodes.length, "node")}, as ${status.node} knows them.${drawn}`}
      actions={actions}
    >
      <NetworkProblems />
      <div class="network">
        <Card>
          <Graph
            nodes={nodes}
            edges={edges}
            positions={positions}
            here={status.node}
            selected={selected?.name ?? ""}
            onSelect={setChosen}
          />
          <footer>
            {LEGEND}
            <Button kind="quiet" onClick={positions.reset}>
              Reset layout
            </Button>
          </footer>
        </Card>
        {selected && <NodePanel key={selected.name} node={selected} />}
      </div>
      <LinkTable onSelect={setChosen} />
      <Fleets />
    </Page>
  );
}
