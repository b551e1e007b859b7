import { useMayChange, useNode } from "../../session/session";
import { count } from "../../text/quantities";
import { Badge, Card } from "../../ui/layout";
import { Table, type Column } from "../../ui/table";
import { RemoveNodeButton } from "./changes";
import { fleetsOf, matches, type Fleet } from "./links";

export function Fleets() {
  const { status } = useNode();
  const mayChange = useMayChange();
  const fleets = fleetsOf(status);
  const membersOf = ({ name }: Fleet) => {
    const members = status.nodes.filter((node) => matches(name, node.name));
    return `${count(members.filter(({ reachable }) => reachable).length)} of ${count(members.length)}`;
  };
  const columns: Column<Fleet>[] = [
    { name: "Fleet", cell: ({ name }) => <strong>{name}</strong> },
    { name: "Linked to", kind: "wrapped", cell: ({ links }) => links.join(", ") || "No node" },
    { name: "In reach", kind: "number", cell: membersOf },
    {
      name: "Actions",
      kind: "actions",
      cell: ({ name, fromFile }) =>
        fromFile ? <Badge>In the file</Badge> : mayChange && <RemoveNodeButton name={name} small />,
    },
  ];
  if (fleets.length === 0) return null;
  return (
    <Card title="Fleets">
      <Table columns={columns} rows={fleets} keyOf={({ name }) => name} empty={null} />
    </Card>
  );
}
