import { useCallback } from "preact/hooks";
import type { Report } from "../../api/types";
import { href, type PageLocation } from "../../session/location";
import { usePages, type Listing } from "../../session/paging";
import { useMayChange, useNode } from "../../session/session";
import { bytesText } from "../../text/bytes";
import { count, counted, moment, size } from "../../text/quantities";
import { Badge, Card, Page } from "../../ui/layout";
import { PayloadPreview } from "../../ui/payload";
import { Empty } from "../../ui/states";
import { Amount, RefreshButton, Table, type Column } from "../../ui/table";
import { DeadCount } from "./dead_count";
import { LimitAlert } from "./limit";
import { MessageTable } from "./message_table";
import { PauseButton, PurgeButton } from "./queue_actions";
import { queuesOf, type Queue } from "./queue_list";
import { PriorityAndTenant, StateBadge } from "./report";

function consumerOf({ instances, next_node }: Queue) {
  if (instances !== undefined) return instances ? counted(instances, "instance") : "No instance";
  return next_node ? `The link to ${next_node}` : "Nowhere yet: no path is known";
}

const QUEUE_COLUMNS: Column<Queue>[] = [
  {
    name: "Queue",
    cell: ({ name, paused }) => (
      <>
        <a href={href("queues", name)}>{name}</a> {paused && <Badge tone="warn">Paused</Badge>}
      </>
    ),
  },
  { name: "Leads to", kind: "fill", cell: (queue) => <span class="muted">{consumerOf(queue)}</span> },
  { name: "Waiting", kind: "number", cell: ({ messages }) => <Amount of={messages} /> },
  { name: "Delayed", kind: "number", cell: ({ delayed }) => delayed && <Amount of={delayed} /> },
  {
    name: "Size",
    kind: "number",
    cell: ({ bytes }) => <span class={Number(bytes) ? "" : "muted"}>{size(bytes)}</span>,
  },
  { name: "Dead", kind: "number", cell: ({ name, dead }) => <DeadCount queue={name} dead={dead} /> },
];

const MESSAGE_COLUMNS: Column<Report>[] = [
  {
    name: "State",
    kind: "narrow",
    cell: (report) => (
      <>
        <StateBadge of={report} />{" "}
        {report.until && <span class="muted remark">until {moment(report.until)}</span>}
        <PriorityAndTenant of={report} />
      </>
    ),
  },
  { name: "Key", kind: "clipped", cell: (report) => bytesText(report, "key") },
  { name: "Payload", kind: "fill", cell: (report) => <PayloadPreview of={report} name="payload" /> },
  { name: "Accepted", kind: "number", cell: (report) => moment(report.accepted_at) },
];

function QueueList() {
  const { status } = useNode();
  const empty = (
    <Empty icon="queue" title="No queues yet">
      Each application has one, and so has each destination on another node.
    </Empty>
  );
  return (
    <Page title="Queues" lead={`What waits on ${status.node}, for its applications and for other nodes.`}>
      <Card>
        <Table columns={QUEUE_COLUMNS} rows={queuesOf(status)} keyOf={({ name }) => name} empty={empty} />
      </Card>
    </Page>
  );
}

function Tabs({ queue, delayed }: { queue: Queue; delayed: boolean }) {
  const current = (is: boolean) => (is ? "page" : undefined);
  return (
    <nav class="tabs" aria-label="Messages">
      <a href={href("queues", queue.name)} aria-current={current(!delayed)}>
        Waiting <Badge>{count(queue.messages)}</Badge>
      </a>
      <a href={href("queues", queue.name, { show: "delayed" })} aria-current={current(delayed)}>
        Delayed {queue.delayed && <Badge>{count(queue.delayed)}</Badge>}
      </a>
      <a href={href("dead", queue.name)}>
        Dead letters <Badge tone={Number(queue.dead) ? "bad" : "neutral"}>{count(queue.dead)}</Badge>
      </a>
    </nav>
  );
}

function useMessages({ name: application }: Queue, delayed: boolean) {
  const { admin } = useNode();
  const listing: Listing<Report> = useCallback(
    async (from, limit) => {
      const { messages, cursor, unanswered } = await admin.list("peek", {
        application,
        cursor: from,
        limit,
        delayed,
      });
      return { items: messages, cursor, unanswered };
    },
    [admin, application, delayed],
  );
  return usePages(listing);
}

function QueueContents({ queue, delayed }: { queue: Queue; delayed: boolean }) {
  const pages = useMessages(queue, delayed);
  const actions = useMayChange() && (
    <>
      {queue.paused !== undefined && <PauseButton queue={queue.name} paused={queue.paused} />}
      <PurgeButton queue={queue.name} onDone={pages.reload} />
    </>
  );
  return (
    <Page
      title={queue.name}
      badge={queue.paused && <Badge tone="warn">Paused</Badge>}
      lead={`A queue of ${counted(queue.messages, "message")}, ${size(queue.bytes)}.`}
      actions={actions}
    >
      <LimitAlert of={queue} />
      <Card>
        <header>
          <Tabs queue={queue} delayed={delayed} />
          <RefreshButton atMs={pages.atMs} onClick={pages.reload} />
        </header>
        {delayed && Number(queue.runs?.open) > 0 && (
          <p class="padded muted">
            The count includes the calls that wait for <a href={href("workflows", queue.name)}>open runs</a>,
            which are not listed here.
          </p>
        )}
        <MessageTable
          pages={pages}
          columns={MESSAGE_COLUMNS}
          empty={<Empty icon="check" title={delayed ? "Nothing is delayed" : "Nothing is waiting"} />}
        />
      </Card>
    </Page>
  );
}

export function Queues({ place: { item, parameters } }: { place: PageLocation }) {
  const { status } = useNode();
  if (!item) return <QueueList />;
  const queue = queuesOf(status).find(({ name }) => name === item);
  if (!queue)
    return (
      <Empty icon="queue" title="Nothing is waiting">
        {status.node} holds no messages for “{item}”.
      </Empty>
    );
  return <QueueContents queue={queue} delayed={parameters.get("show") === "delayed"} />;
}
