import { partitionedOf } from "../../api/partitions";
import type { Application } from "../../api/types";
import { go, href } from "../../session/location";
import { useSamples } from "../../session/samples";
import { useMayChange, useNode } from "../../session/session";
import { fromBase64, printable } from "../../text/bytes";
import { age, count, counted, size } from "../../text/quantities";
import { FormButton } from "../../ui/dialog";
import { Card, Facts, Page, Tile, type Fact } from "../../ui/layout";
import { notify } from "../../ui/notices";
import { Empty } from "../../ui/states";
import { Amount, Table, type Column } from "../../ui/table";
import { deadLetterNote } from "../messages/dead_count";
import { LimitAlert } from "../messages/limit";
import { PauseButton } from "../messages/queue_actions";
import { TrafficCharts } from "../traffic";
import { Endpoints } from "./endpoints";
import { Methods } from "./methods";
import { Partitions } from "./partitions";
import { settingFacts } from "./settings_facts";
import { SettingsButton } from "./settings_form";
import { Shares } from "./shares";
import { Health, ownServices } from "./table";
import { Warnings } from "./warnings";

const ORIGINS = {
  FIRST_USE: "Came into being on first use.",
  FILE: "Declared in the configuration file, so its settings are changed there.",
  ADDED: "Added through the console or the command line.",
};

const INSTANCE_COLUMNS: Column<Application["connected"][number]>[] = [
  {
    name: "Instance",
    kind: "wrapped",
    cell: ({ description }) => <code>{printable(fromBase64(description))}</code>,
  },
  {
    name: "Schema",
    kind: "number",
    cell: ({ schema_version }) => schema_version > 0 && `Version ${schema_version}`,
  },
  { name: "Connected for", kind: "number", cell: ({ since_at_ms }) => age(since_at_ms) },
  { name: "Holds", kind: "number", cell: ({ running }) => <Amount of={running} /> },
];

function factsOf(application: Application): Fact[] {
  const services = ownServices(application).map(({ name, version }) =>
    printable(`${name} ${version}`.trim()),
  );
  return [["Services", services.join(", ")], ...settingFacts(application)];
}

function RemoveButton({
  application: {
    settings: { name },
    revision,
  },
}: {
  application: Application;
}) {
  const { admin, refresh } = useNode();
  const remove = async () => {
    await admin.change("remove_application", { name }, { if_revision: revision });
    notify(`Removed ${name}.`);
    refresh();
    go("applications");
  };
  return (
    <FormButton text="Remove" icon="trash" title={`Remove ${name}?`} verb="Remove" dangerous action={remove}>
      <p>
        Its settings are lost. The broker refuses while it has instances, messages, dead letters or state.
      </p>
    </FormButton>
  );
}

function Actions({ application }: { application: Application }) {
  const { name } = application.settings;
  const { status } = useNode();
  const mayChange = useMayChange();
  const editable = mayChange && application.origin !== "FILE";
  return (
    <>
      <a class="button" href={href("queues", name)}>
        Browse messages
      </a>
      {partitionedOf(status, name) && (
        <a class="button" href={href("applications", name, { show: "partitions" })}>
          Partitions
        </a>
      )}
      {application.runs && (
        <a class="button" href={href("workflows", name)}>
          Browse runs
        </a>
      )}
      {mayChange && <PauseButton queue={name} paused={application.paused} />}
      {editable && <SettingsButton application={application} />}
      {editable && <RemoveButton application={application} />}
    </>
  );
}

function SummaryTiles({ of }: { of: Application }) {
  const streamed = Number(of.stream_requests) + Number(of.stream_replies);
  return (
    <dl class="tiles">
      <Tile
        name="Waiting"
        figure={count(of.messages)}
        note={`${size(of.bytes)}, ${count(of.delayed)} delayed`}
      />
      <Tile name="With instances" figure={count(of.running)} note="Running, or about to" />
      <Tile
        name="Dead letters"
        figure={count(of.dead)}
        tone={Number(of.dead) ? "bad" : undefined}
        note={deadLetterNote(Number(of.dead), Number(of.unseen))}
      />
      <Tile name="Handled" figure={count(of.handled)} note="Queued messages, in all" />
      {of.runs && (
        <Tile
          name="Open runs"
          figure={count(of.runs.open)}
          tone={Number(of.runs.held) ? "bad" : undefined}
          note={`Of workflows, ${count(of.runs.held)} held`}
        />
      )}
      {Number(of.open_streams) + streamed > 0 && (
        <Tile
          name="Open streams"
          figure={count(of.open_streams)}
          note={`${counted(streamed, "item")} in all`}
        />
      )}
      {Number(of.tenants) > 0 && <Tile name="Tenants" figure={count(of.tenants)} note="With messages here" />}
      {Number(of.throttled) > 0 && (
        <Tile name="Throttled" figure={count(of.throttled)} tone="warn" note="Asked to slow down" />
      )}
      {Number(of.dropped) > 0 && (
        <Tile name="Dropped events" figure={count(of.dropped)} tone="warn" note="The queue was full" />
      )}
    </dl>
  );
}

export function ApplicationDetail({ name, show }: { name: string; show: string | null }) {
  const { status } = useNode();
  const samples = useSamples(status, name);
  const application = status.applications.find(({ settings }) => settings.name === name);
  if (!application)
    return (
      <Empty icon="applications" title="No such application">
        There is no “{name}” on {status.node}.
      </Empty>
    );
  const partitioned = partitionedOf(status, name);
  if (partitioned && show === "partitions")
    return <Partitions application={application} partitioned={partitioned} />;
  const offline = (
    <Empty icon="server" title="No instance is connected">
      Queued messages wait for one. Direct calls fail at once.
    </Empty>
  );
  return (
    <Page
      title={name}
      badge={<Health of={application} />}
      lead={ORIGINS[application.origin]}
      actions={<Actions application={application} />}
    >
      <Warnings of={application} />
      <LimitAlert of={application} />
      <SummaryTiles of={application} />
      {partitioned && <Shares of={partitioned} />}
      <Endpoints of={application} />
      <TrafficCharts samples={samples} />
      <Methods application={name} />
      <div class="columns">
        <Card title="Instances">
          <Table
            columns={INSTANCE_COLUMNS}
            rows={application.connected}
            keyOf={(_, index) => index}
            empty={offline}
          />
        </Card>
        <Card title="Settings" padded>
          <Facts facts={factsOf(application)} />
        </Card>
      </div>
    </Page>
  );
}
