import { isIncomplete, partitionedOf } from "../../api/partitions";
import { BUILT_IN_SERVICE, type Application } from "../../api/types";
import { href } from "../../session/location";
import { useNode } from "../../session/session";
import { age, counted } from "../../text/quantities";
import { Badge } from "../../ui/layout";
import { Empty } from "../../ui/states";
import { Amount, Table, type Column } from "../../ui/table";
import { DeadCount } from "../messages/dead_count";

export const ownServices = ({ services }: Application) =>
  services.filter(({ name }) => name !== BUILT_IN_SERVICE);

export function Health({
  of: { paused, instances, messages, delayed, endpoint_problems },
}: {
  of: Application;
}) {
  if (paused) return <Badge tone="warn">Paused</Badge>;
  if (endpoint_problems.length > 0) return <Badge tone={instances ? "warn" : "bad"}>Endpoint down</Badge>;
  if (instances > 0) return <Badge tone="good">Online</Badge>;
  return <Badge tone={Number(messages) > Number(delayed) ? "warn" : "neutral"}>Offline</Badge>;
}

/** For a partitioned application: leads to its partitions, and says what the counts cover. */
function Spread({ name }: { name: string }) {
  const { admin, status } = useNode();
  const partitioned = partitionedOf(status, name);
  if (!partitioned) return null;
  const nodes = counted(partitioned.shares.filter(({ owned }) => owned > 0).length, "node");
  return (
    <>
      <a href={href("applications", name, { show: "partitions" })}>
        <Badge tone="accent">{admin.node ? "One node's part" : `On ${nodes}`}</Badge>
      </a>{" "}
      {isIncomplete(partitioned) && <Badge tone="bad">Incomplete</Badge>}{" "}
    </>
  );
}

const COLUMNS: Column<Application>[] = [
  {
    name: "Name",
    kind: "clipped",
    cell: ({ settings: { name } }) => <a href={href("applications", name)}>{name}</a>,
  },
  {
    name: "State",
    cell: (application) => (
      <>
        <Health of={application} /> <Spread name={application.settings.name} />
        {application.limited_by && (
          <>
            <Badge>At a limit</Badge>{" "}
          </>
        )}
        {application.warnings.length > 0 && (
          <Badge tone="warn">{counted(application.warnings.length, "warning")}</Badge>
        )}
      </>
    ),
  },
  {
    name: "Services",
    kind: "fill",
    cell: (application) => (
      <span class="muted">
        {ownServices(application)
          .map(({ name }) => name)
          .join(", ")}
      </span>
    ),
  },
  { name: "Instances", kind: "number", cell: ({ instances }) => <Amount of={instances} /> },
  { name: "Waiting", kind: "number", cell: ({ messages }) => <Amount of={messages} /> },
  { name: "Oldest", kind: "number", cell: ({ oldest_at_ms }) => age(oldest_at_ms) },
  {
    name: "Dead",
    kind: "number",
    cell: ({ settings, dead }) => <DeadCount queue={settings.name} dead={dead} />,
  },
  { name: "Handled", kind: "number", cell: ({ handled }) => <Amount of={handled} /> },
];

export function ApplicationTable({
  applications,
  filtered,
}: {
  applications: Application[];
  filtered?: boolean;
}) {
  const empty = filtered ? (
    <Empty icon="search" title="No application has such a name" />
  ) : (
    <Empty icon="applications" title="No applications yet">
      One appears when a service connects or a message is sent to it. Try{" "}
      <code>waybill send Inbox hello</code>.
    </Empty>
  );
  return (
    <Table columns={COLUMNS} rows={applications} keyOf={({ settings }) => settings.name} empty={empty} />
  );
}
