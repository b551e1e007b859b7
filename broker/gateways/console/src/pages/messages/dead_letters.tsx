import { useCallback, useMemo } from "preact/hooks";
import type { DeadFilter } from "../../api/dead_letters";
import type { Report } from "../../api/types";
import { useLoad } from "../../session/loading";
import { go, href, type PageLocation } from "../../session/location";
import { usePages, type Listing } from "../../session/paging";
import { isRelease01, useMayChange, useNode } from "../../session/session";
import { bytesText, printable } from "../../text/bytes";
import { count, counted, moment, total } from "../../text/quantities";
import { Button } from "../../ui/button";
import { Input, onSubmit, Select, type Choice, type Entries } from "../../ui/fields";
import { Badge, Card, Page } from "../../ui/layout";
import { Alert, Await, Empty } from "../../ui/states";
import { RefreshButton, type Column } from "../../ui/table";
import { BulkButton } from "./dead_actions";
import { DeadGroups } from "./dead_groups";
import { MessageTable } from "./message_table";
import { PERIODS, startOf } from "./periods";
import { queuesOf } from "./queue_list";
import { reasonOf, REASONS } from "./report";

const CONDITIONS = ["error", "method", "reason", "minutes"];

/** The conditions in the URL that are set. */
type Conditions = Record<string, string>;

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

const keyOf = (report: Report) => (
  <>
    {bytesText(report, "key")}
    {report.holds_key && (
      <div>
        <Badge tone="warn">Holds its key</Badge>
      </div>
    )}
  </>
);

const COLUMNS: Column<Report>[] = [
  { name: "Queue", kind: "clipped", cell: ({ application }) => application },
  { name: "Key", kind: "clipped", cell: keyOf },
  { name: "Error", kind: "fill", cell: (report) => <Cause of={report} /> },
  { name: "Since", kind: "number", cell: ({ ended_at }) => moment(ended_at) },
];

function FilterForm({ application, conditions }: { application: string; conditions: Conditions }) {
  const { status } = useNode();
  const queues = queuesOf(status).filter(({ name, dead }) => Number(dead) > 0 || name === application);
  const choices: Choice[] = [
    ["", `All (${count(total(queues, ({ dead }) => dead))})`],
    ...queues.map(({ name, dead }): Choice => [name, `${name} (${count(dead)})`]),
  ];
  const apply = (entries: Entries) =>
    go("dead", application, Object.fromEntries(CONDITIONS.map((name) => [name, entries.text(name)])));
  return (
    <form class="toolbar" onSubmit={onSubmit(apply)}>
      <Select
        label="Queue"
        choices={choices}
        chosen={application}
        onChange={(name) => go("dead", name, { ...conditions, group: "" })}
      />
      {!isRelease01(status) && (
        <>
          <Input label="Error contains" name="error" defaultValue={conditions.error} />
          <Input label="Method" name="method" defaultValue={conditions.method} />
          <Select
            label="Reason"
            name="reason"
            choices={[["", "Any"], ...Object.entries(REASONS)]}
            chosen={conditions.reason}
          />
          <Select label="Failed" name="minutes" choices={PERIODS} chosen={conditions.minutes} />
          <Button icon="search" submits>
            Filter
          </Button>
        </>
      )}
    </form>
  );
}

/** The letters and their groups. Both hold still, but come by themselves once there is `any` dead letter. */
function useDeadLetters(filter: DeadFilter, any: boolean) {
  const { admin, status } = useNode();
  const hasGroups = any && !isRelease01(status);
  const listing: Listing<Report> = useCallback(
    async (from, limit) => {
      if (!any) return { items: [], cursor: "" };
      const { messages, cursor, unanswered } = await admin.list("list_dead", {
        ...filter,
        cursor: from,
        limit,
      });
      return { items: messages, cursor, unanswered };
    },
    [admin, filter, any],
  );
  const pages = usePages(listing, { isCostly: true });
  const groups = useLoad(
    useCallback(
      async () => (hasGroups ? ((await admin.list("summarize_dead", filter)).groups ?? []) : []),
      [admin, filter, hasGroups],
    ),
  );
  const reload = () => {
    pages.reload();
    groups.reload();
  };
  return { pages, groups, reload };
}

function BulkButtons({
  filter,
  isFiltered,
  hasUnseen,
  onDone,
}: {
  filter: DeadFilter;
  isFiltered: boolean;
  hasUnseen: boolean;
  onDone: () => void;
}) {
  const which = `of ${filter.application || "every queue"}${isFiltered ? " that match the filter" : ""}`;
  const scope = isFiltered ? "matching" : "all";
  const common = { filter, which, onDone };
  return (
    <>
      <BulkButton kind="drop_dead" text={`Drop ${scope}`} {...common} />
      {hasUnseen && !filter.reason && (
        <BulkButton
          kind="retry_dead"
          text="Retry unseen"
          {...common}
          filter={{ ...filter, reason: "unseen" }}
        />
      )}
      <BulkButton kind="retry_dead" text={`Retry ${scope}`} {...common} />
    </>
  );
}

export function DeadLetters({ place: { item: application, parameters } }: { place: PageLocation }) {
  const conditions: Conditions = Object.fromEntries(
    [...parameters].filter(([name, value]) => value && [...CONDITIONS, "group"].includes(name)),
  );
  const { group, reason, method, error, minutes } = conditions;
  const filter = useMemo(
    () => ({ application, group, reason, method, error, since_ms: startOf(minutes) || undefined }),
    [application, group, reason, method, error, minutes],
  );
  const isFiltered = Object.keys(conditions).length > 0;
  const queues = queuesOf(useNode().status).filter(({ name }) => !application || name === application);
  const any = queues.some(({ dead }) => Number(dead) > 0);
  const unseen = total(queues, (queue) => queue.unseen);
  const { pages, groups, reload } = useDeadLetters(filter, any);
  const empty =
    any && isFiltered ? (
      <Empty icon="search" title="No dead letter matches" />
    ) : (
      <Empty icon="check" title="No dead letters">
        A message that fails for good is kept here until someone retries or drops it.
      </Empty>
    );
  const actions = useMayChange() && any && (
    <BulkButtons filter={filter} isFiltered={isFiltered} hasUnseen={unseen > 0} onDone={reload} />
  );
  const showAll = isFiltered && <a href={href("dead")}>Show all causes</a>;
  return (
    <Page title="Dead letters" lead="Messages that were set aside, with the reason." actions={actions}>
      {unseen > 0 && (
        <Alert tone="warn" title={counted(unseen, "unseen failure")}>
          A call that fails is listed here until its result is fetched. “Retry all” leaves such calls out.
        </Alert>
      )}
      <FilterForm key={JSON.stringify(conditions)} application={application} conditions={conditions} />
      {groups.value?.length !== 0 && (
        <Card title="Causes" actions={showAll}>
          <Await loaded={groups}>
            {(all) => <DeadGroups groups={all} filter={filter} parameters={conditions} onChanged={reload} />}
          </Await>
        </Card>
      )}
      <Card title="Letters" actions={<RefreshButton atMs={pages.atMs} onClick={reload} />}>
        <MessageTable pages={pages} columns={COLUMNS} empty={empty} onChanged={groups.reload} />
      </Card>
    </Page>
  );
}
