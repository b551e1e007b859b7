import type { ComponentChildren } from "preact";
import { useCallback } from "preact/hooks";
import type { EndedSaga, SagaFilter } from "../../api/sagas";
import { href } from "../../session/location";
import { usePages, type Listing } from "../../session/paging";
import { useNode } from "../../session/session";
import { bytesText, printable } from "../../text/bytes";
import { counted, moment } from "../../text/quantities";
import { Badge, Card, type Tone } from "../../ui/layout";
import { Empty } from "../../ui/states";
import { PagedTable, RefreshButton, type Column } from "../../ui/table";

const TONES: Record<string, Tone> = { completed: "good", compensated: "warn" };

function Why({ of: { why, account, undos } }: { of: EndedSaga }) {
  const notes = [why?.code, undos && counted(undos, "undo"), account && `by ${account}`];
  return (
    <>
      <div>{printable(why?.message ?? "")}</div>
      <div class="muted">{notes.filter(Boolean).join(" · ")}</div>
    </>
  );
}

const COLUMNS: Column<EndedSaga>[] = [
  { name: "Key", kind: "clipped", cell: (saga) => bytesText(saga, "key") },
  { name: "Ending", cell: ({ ending }) => <Badge tone={TONES[ending]}>{ending}</Badge> },
  { name: "In phase", cell: ({ phase = "" }) => printable(phase) },
  { name: "Why", kind: "wrapped", cell: (saga) => <Why of={saga} /> },
  { name: "Ended", kind: "number", cell: ({ ended_at }) => moment(ended_at) },
  {
    name: "Messages",
    cell: ({ correlation_id, message }) =>
      (correlation_id ?? message) && (
        <a href={href("search", "", { correlation_id: correlation_id ?? message ?? "" })}>Show</a>
      ),
  },
];

export function EndedSagas({ filter, tabs }: { filter: SagaFilter; tabs: ComponentChildren }) {
  const { admin } = useNode();
  const listing: Listing<EndedSaga> = useCallback(
    async (from, limit) => {
      const {
        ended_sagas = [],
        cursor,
        unanswered,
      } = await admin.list("list_ended_sagas", {
        ...filter,
        cursor: from,
        limit,
      });
      return { items: ended_sagas, cursor, unanswered };
    },
    [admin, filter],
  );
  const pages = usePages(listing, { isCostly: !!(filter.phase || filter.ending) });
  const empty = (
    <Empty icon="sagas" title="No such saga has ended">
      The record of how and why a saga ended is kept for as long as <code>keep_ended_sagas</code> says.
    </Empty>
  );
  return (
    <Card>
      <header>
        {tabs}
        <RefreshButton atMs={pages.atMs} onClick={pages.reload} />
      </header>
      <PagedTable pages={pages} columns={COLUMNS} keyOf={(_, index) => index} empty={empty} />
    </Card>
  );
}
