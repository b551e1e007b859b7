import { useCallback, useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Admin } from "../../api/admin";
import { correlated } from "../../api/calls";
import type { Report } from "../../api/types";
import { useLoad } from "../../session/loading";
import { go, href, type PageLocation } from "../../session/location";
import { usePages, type Listing } from "../../session/paging";
import { NodeContext } from "../../session/session";
import { bytesText, printable, toBase64 } from "../../text/bytes";
import { count, moment } from "../../text/quantities";
import { Button } from "../../ui/button";
import { Input, onSubmit, Select, type Entries } from "../../ui/fields";
import { Card, Page } from "../../ui/layout";
import { Alert, Await, Empty } from "../../ui/states";
import { PagedTable, RefreshButton, Table, type Column } from "../../ui/table";
import { FetchedPreview, hasPayload } from "./contents";
import { MessagePage } from "./message";
import { PERIODS, startOf } from "./periods";
import { queuesOf, type Queue } from "./queue_list";
import { rowKeyOf, StateBadge, subjectOf } from "./report";

const MESSAGE_ID = /^[\w.-]+\.[0-9a-f]{16}\.\d+$/i;

const COLUMNS: Column<Report>[] = [
  {
    name: "Id",
    cell: ({ id }) => (
      <a href={href("search", id)}>
        <code>{id}</code>
      </a>
    ),
  },
  { name: "State", kind: "narrow", cell: (report) => <StateBadge of={report} /> },
  { name: "Queue", kind: "clipped", cell: ({ application }) => application },
  {
    name: "Message",
    kind: "fill",
    cell: (report) => (
      <>
        <div>{subjectOf(report)}</div>
        {hasPayload(report) && (
          <div>
            <FetchedPreview report={report} />
          </div>
        )}
      </>
    ),
  },
  { name: "Key", kind: "clipped", cell: (report) => bytesText(report, "key") },
  { name: "Accepted", kind: "number", cell: ({ accepted_at }) => moment(accepted_at) },
];

function Results({ admin, query }: { admin: Admin; query: URLSearchParams }) {
  const listing: Listing<Report> = useCallback(
    async (from, limit) => {
      const { messages, cursor, unanswered } = await admin.list("find", {
        key: toBase64(query.get("key") ?? ""),
        idempotency_key: toBase64(query.get("idempotency_key") ?? ""),
        application: query.get("queue") ?? "",
        accepted_since_ms: startOf(query.get("minutes")),
        cursor: from,
        limit,
      });
      return { items: messages, cursor, unanswered };
    },
    [admin, query],
  );
  const pages = usePages(listing, { isCostly: true });
  const empty = (
    <Empty icon="search" title="No message matches">
      The search covers this node's queues, dead letters and recent history. Keys must match exactly, and
      direct calls leave no record.
    </Empty>
  );
  return (
    <Card title="Results" actions={<RefreshButton atMs={pages.atMs} onClick={pages.reload} />}>
      <PagedTable pages={pages} columns={COLUMNS} keyOf={rowKeyOf} empty={empty} />
    </Card>
  );
}

const WITH_NODES: Column<Report>[] = COLUMNS.map((column) =>
  column.name === "Queue"
    ? { ...column, cell: ({ application, node }) => `${application} on ${node}` }
    : column,
);

/** Unlike the other searches, this one asks every node. */
function Correlated({ id }: { id: string }) {
  const loaded = useLoad(useCallback(() => correlated(id), [id]));
  const empty = <Empty icon="search" title="No node knows a message with this correlation id" />;
  return (
    <Card
      title="On all nodes, by this correlation id alone"
      actions={<RefreshButton atMs={loaded.atMs} onClick={loaded.reload} />}
    >
      <Await loaded={loaded}>
        {({ messages, more, unreachable }) => (
          <>
            {unreachable.map(({ node, why }) => (
              <Alert key={node} tone="warn" title={`${node} could not be asked`}>
                {printable(why)}
              </Alert>
            ))}
            {more && <Alert tone="warn">These are only the first {count(messages.length)}.</Alert>}
            <Table columns={WITH_NODES} rows={messages} keyOf={rowKeyOf} empty={empty} />
          </>
        )}
      </Await>
    </Card>
  );
}

function Conditions({ queues, query }: { queues: Queue[]; query: URLSearchParams }) {
  return (
    <>
      <Input
        label="Idempotency key"
        name="idempotency_key"
        defaultValue={query.get("idempotency_key") ?? ""}
      />
      <Input label="Correlation id" name="correlation_id" defaultValue={query.get("correlation_id") ?? ""} />
      <Select
        label="Queue"
        name="queue"
        choices={[["", "Any"], ...queues.map(({ name }) => name)]}
        chosen={query.get("queue") ?? ""}
      />
      <Select label="Accepted" name="minutes" choices={PERIODS} chosen={query.get("minutes") ?? ""} />
    </>
  );
}

function SearchPage({ query }: { query: URLSearchParams }) {
  // An application's account sees no node, and can only follow its own calls by their ids.
  const view = useContext(NodeContext);
  const [round, setRound] = useState(0);
  const correlation = query.get("correlation_id");
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => form.current?.querySelector("input")?.focus(), []);

  const search = (entries: Entries) => {
    if (!view || MESSAGE_ID.test(entries.text("key"))) return go("search", entries.text("key"));
    const names = ["key", "idempotency_key", "correlation_id", "queue", "minutes"];
    const destination = href(
      "search",
      "",
      Object.fromEntries(names.map((name) => [name, entries.exact(name)])),
    );
    if (destination === location.hash) setRound(round + 1);
    location.hash = destination;
  };
  return (
    <Page title="Search" lead="Find a call, and see where it is or what became of it.">
      <form ref={form} class="toolbar" role="search" onSubmit={onSubmit(search)}>
        <Input label={view ? "Id or key" : "Id"} name="key" defaultValue={query.get("key") ?? ""} />
        {view && <Conditions queues={queuesOf(view.status)} query={query} />}
        <Button kind="primary" icon="search" submits>
          Search
        </Button>
      </form>
      {view && correlation && <Correlated key={round} id={correlation} />}
      {view && !correlation && <Results key={round} admin={view.admin} query={query} />}
    </Page>
  );
}

export function Search({ place }: { place: PageLocation }) {
  return place.item ? (
    <MessagePage id={place.item} />
  ) : (
    <SearchPage key={place.parameters.toString()} query={place.parameters} />
  );
}
