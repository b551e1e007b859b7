import type { Replication } from "../api/types";
import { printable } from "../text/bytes";
import { size } from "../text/quantities";
import { Card, Facts, type Fact } from "../ui/layout";

function replicaFact({ name, synchronous, lag_bytes }: Replication["replicas"][number]): Fact {
  const role = synchronous === undefined ? "Connected" : synchronous ? "Synchronous" : "Asynchronous";
  return [
    `Replica ${printable(name)}`,
    lag_bytes === undefined ? role : `${role}, ${size(lag_bytes)} behind`,
  ];
}

export function ReplicationCard({ replication }: { replication: Replication }) {
  const facts: Fact[] = [
    ["Active broker", printable(replication.active_broker)],
    ["Database primary", printable(replication.primary)],
    ["Commits", replication.replicated ? "Replicated" : "Not replicated: they wait for no replica"],
    ...replication.replicas.map(replicaFact),
  ];
  return (
    <Card title="Replication" padded>
      <Facts facts={facts} />
    </Card>
  );
}
