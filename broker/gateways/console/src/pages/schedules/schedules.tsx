import { useCallback } from "preact/hooks";
import type { Schedule } from "../../api/schedules";
import { go, href, type PageLocation } from "../../session/location";
import { PAGE_SIZE, usePages, type Listing } from "../../session/paging";
import { useMayChange, useNode } from "../../session/session";
import { moment } from "../../text/quantities";
import { Button } from "../../ui/button";
import { Input, onSubmit } from "../../ui/fields";
import { Card, Page } from "../../ui/layout";
import { Empty } from "../../ui/states";
import { PagedTable, type Column } from "../../ui/table";
import { AddScheduleButton } from "./add";
import { ScheduleDetail } from "./detail";
import { RunBadge, ScheduleBadge, timingOf } from "./parts";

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
  const listing: Listing<Schedule> = useCallback(
    async (from, limit) => {
      const { schedules = [], cursor } = await admin.ask("list_schedules", { cursor: from, limit });
      return { items: schedules, cursor };
    },
    [admin],
  );
  const pages = usePages(listing, { isLive: true });
  return (
    <Page
      title="Schedules"
      lead={`What ${status.node} sends at set times.`}
      actions={useMayChange() && <AddScheduleButton onAdded={pages.reload} />}
    >
      {Number(status.schedules?.schedules) > PAGE_SIZE && (
        <form class="toolbar short" onSubmit={onSubmit((entries) => go("schedules", entries.text("name")))}>
          <Input label="Schedule's name" name="name" required />
          <Button icon="search" submits>
            Open
          </Button>
        </form>
      )}
      <Card>
        <PagedTable pages={pages} columns={COLUMNS} keyOf={({ name }) => name} empty={NONE} />
      </Card>
    </Page>
  );
}

export function Schedules({ place: { item } }: { place: PageLocation }) {
  return item ? <ScheduleDetail name={item} /> : <ScheduleList />;
}
