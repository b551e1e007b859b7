import { useState } from "preact/hooks";
import type { KnownNode, Link } from "../../api/types";
import { href } from "../../session/location";
import { useIdentity, useMayChange, useNode } from "../../session/session";
import { fromBase64, printable } from "../../text/bytes";
import { count, counted, size, total } from "../../text/quantities";
import { Button, LinkLikeButton } from "../../ui/button";
import { Badge, Card, Facts, Page, type Fact } from "../../ui/layout";
import { Alert, Empty } from "../../ui/states";
import { Amount, Table, type Column } from "../../ui/table";
import { AddNodeButton, LinkButton, RemoveNodeButton, UnlinkButton } from "./changes";
import { Graph } from "./graph";
import { usePositions } from "./positions";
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
  const badge = isHere ? (
    <Badge tone="accent">This node</Badge>
  ) : (
    <Badge tone={node.reachable ? "good" : "bad"}>{node.reachable ? "Reachable" : "Out of reach"}</Badge>
  );
  const facts: Fact[] = [
    ["Address", status.links.find((link) => link.node === node.name)?.address],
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
  const problemOf = ({ up, last_error }: Link) => (up ? "" : printable(fromBase64(last_error)));
  const columns: Column<Link>[] = [
    {
      name: "Node",
      kind: "clipped",
      cell: ({ node }) => <LinkLikeButton onClick={() => onSelect(node)}>{node}</LinkLikeButton>,
    },
    { name: "State", cell: ({ up }) => <Badge tone={up ? "good" : "bad"}>{up ? "Up" : "Down"}</Badge> },
    {
      name: "Address",
      kind: "clipped",
      cell: ({ address }) => (address ? <code>{address}</code> : <span class="muted">It dials in</span>),
    },
    {
      name: "Problem",
      kind: "fill",
      cell: (link) => (
        <span class="muted" title={problemOf(link)}>
          {problemOf(link)}
        </span>
      ),
    },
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
    <li class="neutral">Between other nodes</li>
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
  const stranded = status.transits.filter(({ next_node, messages }) => !next_node && Number(messages) > 0);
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
      {stranded.length > 0 && (
        <Alert
          tone="warn"
          action={
            <a class="button" href={href("queues")}>
              Show queues
            </a>
          }
        >
          {counted(
            total(stranded, ({ messages }) => messages),
            "message",
          )}{" "}
          with no path to go by:{" "}
          {stranded
            .slice(0, MOST_LISTED)
            .map(({ name }) => name)
            .join(", ")}
        </Alert>
      )}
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
    </Page>
  );
}
