import { useCallback } from "preact/hooks";
import type { Schedule } from "../../api/schedules";
import { LIVE_MS, useLoad } from "../../session/loading";
import { href, type PageLocation } from "../../session/location";
import { useMayChange, useNode } from "../../session/session";
import { count, moment } from "../../text/quantities";
import { Card, Page } from "../../ui/layout";
import { Alert, Await, Empty } from "../../ui/states";
import { Table, type Column } from "../../ui/table";
import { AddScheduleButton } from "./add";
import { ScheduleDetail } from "./detail";
import { RunBadge, ScheduleBadge, timingOf } from "./parts";

const MOST_LISTED = 1000;

const COLUMNS: Column<Schedule>[] = [
  { name: "Schedule", kind: "clipped", cell: ({ name }) => <a href={href("schedules", name)}>{name}</a> },
  { name: "State", cell: (schedule) => <ScheduleBadge of={schedule} /> },
  { name: "When", cell: timingOf },
  {
    name: "Sends to",
    kind: "fill",
    cell: ({ to, method }) => (
      <>
        {to} <span class="muted">{method}</span>
      </>
    ),
  },
  {
    name: "Last run",
    cell: ({ runs: [last] }) =>
      last && (
        <>
          <RunBadge of={last} /> {moment(last.due_at)}
        </>
      ),
  },
  { name: "Next", kind: "number", cell: ({ paused, next: [first] }) => !paused && moment(first) },
];

const NONE = (
  <Empty icon="clock" title="No schedules">
    A schedule sends a message at set times, also across restarts.
  </Empty>
);

function ScheduleList() {
  const { admin, status } = useNode();
  const loaded = useLoad(
    useCallback(() => admin.ask("list_schedules", { limit: MOST_LISTED }), [admin]),
    LIVE_MS,
  );
  return (
    <Page
      title="Schedules"
      lead={`What ${status.node} sends at set times.`}
      actions={useMayChange() && <AddScheduleButton onAdded={loaded.reload} />}
    >
      <Card>
        <Await loaded={loaded}>
          {({ schedules = [], cursor }) => (
            <>
              {cursor && (
                <Alert tone="warn">
                  These are the first {count(schedules.length)}. <code>waybill schedule list</code> shows all.
                </Alert>
              )}
              <Table columns={COLUMNS} rows={schedules} keyOf={({ name }) => name} empty={NONE} />
            </>
          )}
        </Await>
      </Card>
    </Page>
  );
}

export function Schedules({ place: { item } }: { place: PageLocation }) {
  return item ? <ScheduleDetail name={item} /> : <ScheduleList />;
}
