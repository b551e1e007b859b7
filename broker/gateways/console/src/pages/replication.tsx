import type { Replication } from "../api/types";
import { printable } from "../text/bytes";
import { moment, size } from "../text/quantities";
import { brokerNow } from "../text/time";
import { Card, Facts, type Fact } from "../ui/layout";

const RENEWAL_WARNING_MS = 30 * 24 * 3600 * 1000;

function replicaFact({ name, synchronous, lag_bytes }: Replication["replicas"][number]): Fact {
  const role = synchronous === undefined ? "Connected" : synchronous ? "Synchronous" : "Asynchronous";
  return [
    `Replica ${printable(name)}`,
    lag_bytes === undefined ? role : `${role}, ${size(lag_bytes)} behind`,
  ];
}

function machineFact(machine: Replication["machines"][number]): Fact {
  const expiry = Number(machine.certificate_expires_at_ms);
  const room = machine.disk_free_bytes === undefined ? "" : `${size(machine.disk_free_bytes)} free. `;
  const warning = expiry - brokerNow() < RENEWAL_WARNING_MS ? ". Renew them now." : "";
  const until = moment(new Date(expiry).toISOString());
  return [`Machine ${printable(machine.name)}`, `${room}Certificates valid until ${until}${warning}`];
}

export function ReplicationCard({ replication }: { replication: Replication }) {
  const facts: Fact[] = [
    ["Active broker", printable(replication.active_broker)],
    ["Database primary", printable(replication.primary)],
    ["Commits", replication.replicated ? "Replicated" : "Not replicated: they wait for no replica"],
    ...replication.replicas.map(replicaFact),
    ...replication.machines.map(machineFact),
  ];
  return (
    <Card title="Replication" padded>
      <Facts facts={facts} />
    </Card>
  );
}
