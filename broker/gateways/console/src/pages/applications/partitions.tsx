// Which node has each partition of an application, and the moves between them.
import { useCallback } from "preact/hooks";
import type { Admin } from "../../api/admin";
import type { Partition, Partitioned, PartitionMap } from "../../api/partitions";
import type { Application } from "../../api/types";
import { LIVE_MS, useLoad } from "../../session/loading";
import { href } from "../../session/location";
import { useMayChange, useNode } from "../../session/session";
import { printable } from "../../text/bytes";
import { counted } from "../../text/quantities";
import { FormButton } from "../../ui/dialog";
import { Select, type Entries } from "../../ui/fields";
import { Badge, Card, Page } from "../../ui/layout";
import { notify } from "../../ui/notices";
import { Alert, Await, Empty } from "../../ui/states";
import { Table, type Column } from "../../ui/table";
import { Shares } from "./shares";
import { Warnings } from "./warnings";

type Row = Partition & { number: number };

interface ActionProps {
  application: Application;
  onDone: () => void;
}

const mapOf = async (admin: Admin, name: string) => (await admin.ask("list_partitions", name)).partition_map;

/** Refuses if the partition has gone to a third place since the user saw it. */
async function move(admin: Admin, application: string, seen: Row, node: string) {
  const now = (await mapOf(admin, application))?.partitions[seen.number];
  if (now && now.epoch !== seen.epoch && now.owner !== node)
    throw new Error(`Partition ${seen.number} has moved to ${now.owner} meanwhile. Nothing was changed.`);
  await admin.change("move_partition", { application, partition: seen.number, node });
}

function MoveButton({ application: { settings }, row, onDone }: ActionProps & { row: Row }) {
  const { admin } = useNode();
  const others = settings.nodes.filter((node) => node !== row.owner);
  const action = async (entries: Entries) => {
    await move(admin, settings.name, row, entries.text("node"));
    notify(`Partition ${row.number} is on its way to ${entries.text("node")}.`);
    onDone();
  };
  if (others.length === 0) return null;
  const title = `Move partition ${row.number}`;
  return (
    <FormButton text="Move" label={title} kind="quiet" title={title} node="" verb="Move" action={action}>
      <p>
        Its state is copied from {row.owner} while it runs. Then its keys pause until the rest has followed.
      </p>
      <Select label="To node" name="node" choices={others} />
    </FormButton>
  );
}

function CallOffButton({ application: { settings }, row, onDone }: ActionProps & { row: Row }) {
  const { admin } = useNode();
  const action = async () => {
    await move(admin, settings.name, row, row.owner);
    notify(`Partition ${row.number} stays on ${row.owner}.`);
    onDone();
  };
  const label = `Call off the move of partition ${row.number}`;
  return (
    <FormButton
      text="Call off"
      label={label}
      kind="quiet"
      title={`${label}?`}
      node=""
      verb="Call off"
      action={action}
    >
      <p>It then stays on {row.owner}. Once its keys have paused, it is too late.</p>
    </FormButton>
  );
}

function BalanceButton({ application: { settings }, onDone }: ActionProps) {
  const { admin } = useNode();
  const action = async () => {
    const moves = Number((await admin.change("balance_partitions", settings.name)).affected);
    notify(moves ? `Began ${counted(moves, "move")}.` : "No further move is needed.");
    onDone();
  };
  return (
    <FormButton
      text="Balance"
      icon="network"
      title={`Balance ${settings.name}?`}
      node=""
      verb="Balance"
      action={action}
    >
      <p>
        Each of {settings.nodes.join(", ")} gets an equal share, with as few moves as that takes. The brokers
        finish them by themselves.
      </p>
    </FormButton>
  );
}

function PartitionState({ of: { owner, moving_to, lost } }: { of: Row }) {
  if (lost) return <Badge tone="bad">Lost</Badge>;
  if (!moving_to) return <span class="muted">In place</span>;
  return <Badge tone="accent">{moving_to === owner ? "Arriving" : `Moving to ${moving_to}`}</Badge>;
}

const COLUMNS: Column<Row>[] = [
  { name: "Partition", cell: ({ number }) => number },
  { name: "Owner", kind: "clipped", cell: ({ owner }) => owner },
  { name: "State", kind: "fill", cell: (row) => <PartitionState of={row} /> },
  { name: "Moves so far", kind: "number", cell: ({ epoch }) => Number(epoch) - 1 },
];

function PartitionTable({ map, ...props }: ActionProps & { map: PartitionMap }) {
  const actions: Column<Row> = {
    name: "Actions",
    kind: "actions",
    cell: (row) => {
      if (row.lost || row.moving_to === row.owner) return null;
      return row.moving_to ? <CallOffButton {...props} row={row} /> : <MoveButton {...props} row={row} />;
    },
  };
  return (
    <Table
      columns={useMayChange() ? [...COLUMNS, actions] : COLUMNS}
      rows={map.partitions.map((partition, number) => ({ ...partition, number }))}
      keyOf={({ number }) => number}
      empty={
        <Empty icon="clock" title="No partitions yet">
          {printable(map.waiting_for)}
        </Empty>
      }
    />
  );
}

function LeavingNodes({ map: { leaving } }: { map: PartitionMap }) {
  return (
    <>
      {leaving.map(({ node, waiting_for }) => (
        <Alert key={node} tone={waiting_for ? "warn" : "good"}>
          {waiting_for
            ? `Node ${node} must keep running: ${printable(waiting_for)}`
            : `Node ${node} is no longer needed for this application.`}
        </Alert>
      ))}
    </>
  );
}

export function Partitions({
  application,
  partitioned,
}: {
  application: Application;
  partitioned: Partitioned;
}) {
  const { admin, refresh } = useNode();
  const { name } = application.settings;
  const loaded = useLoad(
    useCallback(() => mapOf(admin, name), [admin, name]),
    LIVE_MS,
  );
  const onDone = () => {
    loaded.reload();
    refresh();
  };
  const moving = loaded.value?.partitions.filter(({ moving_to }) => moving_to).length ?? 0;
  const actions = (
    <>
      <a class="button" href={href("applications", name)}>
        Back to {name}
      </a>
      {useMayChange() && partitioned.partitions > 0 && (
        <BalanceButton application={application} onDone={onDone} />
      )}
    </>
  );
  return (
    <Page
      title={`Partitions of ${name}`}
      badge={moving > 0 && <Badge tone="accent">{counted(moving, "move")} under way</Badge>}
      lead="Each key belongs to one partition, and each partition to one node."
      actions={actions}
    >
      <Warnings of={application} />
      {loaded.value && <LeavingNodes map={loaded.value} />}
      <Shares of={partitioned} />
      <Card title="Partitions">
        <Await loaded={loaded}>
          {(map) => map && <PartitionTable map={map} application={application} onDone={onDone} />}
        </Await>
      </Card>
    </Page>
  );
}
