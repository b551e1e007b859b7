import type { Partitioned, Share } from "../../api/partitions";
import { useNode } from "../../session/session";
import { count } from "../../text/quantities";
import { Badge, Card } from "../../ui/layout";
import { Amount, Table, type Column } from "../../ui/table";

function ShareState({ of: { application, lost, owned } }: { of: Share }) {
  if (!application) return <Badge tone="bad">No answer</Badge>;
  if (lost > 0) return <Badge tone="bad">{count(lost)} lost</Badge>;
  if (application.paused) return <Badge tone="warn">Paused</Badge>;
  if (application.instances > 0) return <Badge tone="good">Online</Badge>;
  return <Badge tone={owned > 0 ? "warn" : "neutral"}>Offline</Badge>;
}

const counter = (name: string, amountOf: (share: Share) => number | string | undefined): Column<Share> => ({
  name,
  kind: "number",
  cell: (share) => (share.error ? <span class="muted">?</span> : <Amount of={amountOf(share) ?? 0} />),
});

const COLUMNS: Column<Share>[] = [
  { name: "Node", kind: "clipped", cell: ({ node }) => node },
  { name: "State", kind: "fill", cell: (share) => <ShareState of={share} /> },
  { name: "Partitions", kind: "number", cell: ({ owned }) => <Amount of={owned} /> },
  { name: "Moving", kind: "number", cell: ({ moving }) => <Amount of={moving} /> },
  counter("Instances", ({ application }) => application?.instances),
  counter("Waiting", ({ application }) => application?.messages),
  counter("Held", ({ held }) => held),
  counter("Dead", ({ application }) => application?.dead),
  counter("Handled", ({ application }) => application?.handled),
];

/** Each node's part in a partitioned application. */
export function Shares({ of: { shares } }: { of: Partitioned }) {
  const { admin } = useNode();
  return (
    <Card title={admin.node ? `The part on ${admin.node}` : "Nodes"}>
      <Table columns={COLUMNS} rows={shares} keyOf={({ node }) => node} empty={null} />
    </Card>
  );
}
