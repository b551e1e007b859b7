import { useCallback } from "preact/hooks";
import type { Report } from "../../api/types";
import { go, type PageLocation } from "../../session/location";
import { usePages, type Listing } from "../../session/paging";
import { useMayChange, useNode } from "../../session/session";
import { bytesText, printable } from "../../text/bytes";
import { count, counted, moment, total } from "../../text/quantities";
import { Select, type Choice } from "../../ui/fields";
import { Card, Page } from "../../ui/layout";
import { Alert, Empty } from "../../ui/states";
import { RefreshButton, type Column } from "../../ui/table";
import { MessageTable } from "./message_table";
import { BulkActionButton } from "./queue_actions";
import { queuesOf } from "./queue_list";
import { reasonOf } from "./report";

function Cause({ of: report }: { of: Report }) {
  const { code = reasonOf(report), message = "" } = report.last_error ?? {};
  return (
    <>
      <div>{printable(message) || code}</div>
      <div class="muted">
        {report.last_error && `${code} · `}
        {reasonOf(report)}
      </div>
    </>
  );
}

const COLUMNS: Column<Report>[] = [
  { name: "Queue", kind: "clipped", cell: ({ application }) => application },
  { name: "Key", kind: "clipped", cell: (report) => bytesText(report, "key") },
  { name: "Error", kind: "fill", cell: (report) => <Cause of={report} /> },
  { name: "Since", kind: "number", cell: ({ ended_at }) => moment(ended_at) },
];

export function DeadLetters({ place: { item: application } }: { place: PageLocation }) {
  const { admin, status } = useNode();
  const queues = queuesOf(status).filter(({ name, dead }) => Number(dead) > 0 || name === application);
  const shown = queues.filter(({ name }) => !application || name === application);
  const any = shown.some(({ dead }) => Number(dead) > 0);
  const unseen = total(shown, (queue) => queue.unseen);
  // Depending on `any` brings the first dead letter into an empty list by itself.
  const listing: Listing<Report> = useCallback(
    async (from, limit) => {
      if (!any) return { items: [], cursor: "" };
      const { messages, cursor } = await admin.ask("list_dead", { application, cursor: from, limit });
      return { items: messages, cursor };
    },
    [admin, application, any],
  );
  const pages = usePages(listing);
  const choices: Choice[] = [
    ["", `All (${count(total(queues, ({ dead }) => dead))})`],
    ...queues.map(({ name, dead }): Choice => [name, `${name} (${count(dead)})`]),
  ];
  const actions = useMayChange() && any && (
    <>
      <BulkActionButton kind="drop_dead" queue={application} onDone={pages.reload} />
      {unseen > 0 && <BulkActionButton kind="retry_unseen" queue={application} onDone={pages.reload} />}
      <BulkActionButton kind="retry_dead" queue={application} onDone={pages.reload} />
    </>
  );
  const empty = (
    <Empty icon="check" title="No dead letters">
      A message that fails for good is kept here until someone retries or drops it.
    </Empty>
  );
  return (
    <Page title="Dead letters" lead="Messages that were set aside, with the reason." actions={actions}>
      {unseen > 0 && (
        <Alert tone="warn" title={counted(unseen, "unseen failure")}>
          A call that fails is listed here until its result is fetched. “Retry all” leaves such calls out.
        </Alert>
      )}
      <div class="toolbar short">
        <Select label="Queue" choices={choices} chosen={application} onChange={(name) => go("dead", name)} />
        <RefreshButton atMs={pages.atMs} onClick={pages.reload} />
      </div>
      <Card>
        <MessageTable pages={pages} columns={COLUMNS} empty={empty} />
      </Card>
    </Page>
  );
}
