import type { Application } from "../../api/types";
import { fromBase64, printable } from "../../text/bytes";
import { age } from "../../text/quantities";
import { Badge, Card } from "../../ui/layout";
import { Table, type Column } from "../../ui/table";

// The broker cuts an instance's description there.
const DESCRIPTION_LENGTH = 200;

/** Whether each endpoint gets messages, and if not, why. */
export function Endpoints({ of: { settings, connected, endpoint_problems } }: { of: Application }) {
  const problemOf = (url: string) => endpoint_problems.find((problem) => problem.url === url);
  const stateOf = (url: string) => {
    const problem = problemOf(url);
    if (problem) return <Badge tone="bad">Down for {age(problem.since_at_ms)}</Badge>;
    const isUp = connected.some(
      ({ description }) => fromBase64(description) === url.slice(0, DESCRIPTION_LENGTH),
    );
    return isUp ? <Badge tone="good">Up</Badge> : <Badge>Not reached yet</Badge>;
  };
  const columns: Column<string>[] = [
    { name: "Endpoint", kind: "wrapped", cell: (url) => <code>{url}</code> },
    { name: "State", cell: stateOf },
    { name: "Problem", kind: "wrapped", cell: (url) => printable(fromBase64(problemOf(url)?.error ?? "")) },
  ];
  if (settings.endpoints.length === 0) return null;
  return (
    <Card title="Endpoints">
      <Table columns={columns} rows={settings.endpoints} keyOf={(_, index) => index} empty={null} />
    </Card>
  );
}
