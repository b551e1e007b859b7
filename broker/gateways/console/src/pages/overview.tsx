import type { Application, Drops, Status } from "../api/types";
import { href } from "../session/location";
import { useNode } from "../session/session";
import { printable } from "../text/bytes";
import { age, compact, count, counted, elapsed, size, total } from "../text/quantities";
import { Card, Facts, Page, Tile, type Fact } from "../ui/layout";
import { Alert } from "../ui/states";
import { ApplicationTable } from "./applications/table";
import { AllWarnings } from "./applications/warnings";
import { deadLetterNote } from "./messages/dead_count";
import { queuesOf } from "./messages/queue_list";
import { ReplicationCard } from "./replication";
import { TrafficCharts } from "./traffic";

const BUSIEST = 8;

const DISK_WARNINGS = {
  SENDS_REFUSED: "It is nearly full, so persistent sends are refused. Queues can still drain.",
  DRAINING_ONLY: "It is full. Only plain acknowledgements are stored until there is room.",
};

const DROP_NAMES: [keyof Drops, string][] = [
  ["unsubscribed_events", "Events without a subscriber"],
  ["overflow_events", "Events for full queues"],
  ["fetched_results", "Results that had been fetched"],
  ["replies", "Replies that nobody had fetched"],
  ["unfetched_results", "Results that nobody had fetched"],
  ["unread_reply_streams", "Reply streams that nobody had read to their end"],
  ["watched_events", "Events that a slow watcher missed"],
];

const byUrgency = (a: Application, b: Application) =>
  Number(b.dead) - Number(a.dead) ||
  Number(b.messages) - Number(a.messages) ||
  Number(b.accepted) - Number(a.accepted);

function Alarms({ status: { disk, alarms, waiting_reply_streams } }: { status: Status }) {
  return (
    <>
      {disk !== "OPEN" && (
        <Alert tone="bad" title="The disk needs room">
          {DISK_WARNINGS[disk]}
        </Alert>
      )}
      {waiting_reply_streams > 0 && (
        <Alert tone="warn" title="Stored replies are at their limit">
          There is no room for the next reply of {counted(waiting_reply_streams, "handler")}.
        </Alert>
      )}
      {alarms.length > 0 && (
        <Alert tone="bad" title={counted(alarms.length, "alarm")}>
          {printable(alarms.join("\n"))}
        </Alert>
      )}
    </>
  );
}

function SummaryTiles() {
  const { status, samples } = useNode();
  const { waiting = 0, outbound = 0, dead = 0, rates } = samples.at(-1) ?? {};
  const { applications, links } = status;
  const oldest = applications
    .map((each) => Number(each.oldest_at_ms))
    .filter(Boolean)
    .sort((a, b) => a - b)[0];
  const up = links.filter((link) => link.up).length;
  return (
    <dl class="tiles">
      <Tile
        name="Handled"
        figure={`${compact(rates?.handled ?? 0)}/s`}
        note={`${count(total(applications, (each) => each.handled))} in all`}
      />
      <Tile
        name="Waiting"
        figure={count(waiting)}
        note={
          oldest
            ? `The oldest for ${age(oldest)}`
            : `${size(total(applications, (each) => each.bytes))} in queues`
        }
      />
      <Tile
        name="Dead letters"
        figure={count(dead)}
        tone={dead ? "bad" : undefined}
        note={deadLetterNote(
          dead,
          total(queuesOf(status), ({ unseen }) => unseen),
        )}
      />
      <Tile
        name="Instances"
        figure={count(total(applications, (each) => each.instances))}
        note={`Of ${counted(applications.length, "application")}`}
      />
      <Tile
        name="Links up"
        figure={links.length ? `${count(up)} of ${count(links.length)}` : "–"}
        tone={up < links.length ? "warn" : undefined}
        note={links.length ? `${counted(outbound, "message")} to forward` : "This node stands alone"}
      />
    </dl>
  );
}

function Dropped({ drops }: { drops: Drops }) {
  const facts = DROP_NAMES.filter(([kind]) => Number(drops[kind]) > 0).map(([kind, name]): Fact => [
    name,
    count(drops[kind]),
  ]);
  if (facts.length === 0) return null;
  return (
    <Card title="Dropped since the broker started" padded>
      <Facts facts={facts} />
    </Card>
  );
}

export function Overview() {
  const { status, samples } = useNode();
  const lead = [
    `Node ${status.node}`,
    `up ${elapsed(status.uptime_ms)}`,
    counted(status.connections, "connection"),
    status.disk_free_bytes && `${size(status.disk_free_bytes)} of disk free`,
    Number(status.result_bytes) > 0 && `${size(status.result_bytes)} of kept results`,
    Number(status.reply_stream_bytes) > 0 && `${size(status.reply_stream_bytes)} of stored replies`,
  ];
  return (
    <Page title="Overview" lead={lead.filter(Boolean).join(" · ")}>
      <Alarms status={status} />
      <AllWarnings applications={status.applications} />
      <SummaryTiles />
      <TrafficCharts samples={samples} ofNode />
      {status.replication && <ReplicationCard replication={status.replication} />}
      {status.drops && <Dropped drops={status.drops} />}
      <Card
        title="Applications"
        actions={
          status.applications.length > BUSIEST && (
            <a href={href("applications")}>All {count(status.applications.length)}</a>
          )
        }
      >
        <ApplicationTable applications={status.applications.toSorted(byUrgency).slice(0, BUSIEST)} />
      </Card>
    </Page>
  );
}
