import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Pages } from "../session/paging";
import { printable } from "../text/bytes";
import { clock, count } from "../text/quantities";
import { Button } from "./button";
import { Alert, Await, Empty } from "./states";

const ROWS_AT_ONCE = 100;

export interface Column<Row> {
  name: string;
  cell: (row: Row) => ComponentChildren;
  /** "fill" takes the room that is left, and cuts its text there. "wrapped" takes it too, and cuts nothing, nor does "narrow". */
  kind?: "number" | "fill" | "wrapped" | "narrow" | "clipped" | "actions";
}

interface Props<Row> {
  columns: Column<Row>[];
  keyOf: (row: Row, index: number) => string | number;
  /** What to show if there are no rows. */
  empty: ComponentChildren;
}

export function Table<Row>({
  columns,
  rows,
  keyOf,
  empty,
  rowsAtOnce = ROWS_AT_ONCE,
}: Props<Row> & { rows: Row[]; rowsAtOnce?: number }) {
  const [shown, setShown] = useState(rowsAtOnce);
  if (rows.length === 0) return <>{empty}</>;
  return (
    <>
      <div class="table">
        <table>
          <thead>
            <tr>
              {columns.map(({ name, kind }) => (
                <th key={name} class={kind} scope="col">
                  {kind === "actions" ? <span class="unseen">{name}</span> : name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, shown).map((row, index) => (
              <tr key={keyOf(row, index)}>
                {columns.map(({ name, kind, cell }) => (
                  <td key={name} class={kind} data-label={name}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {rows.length > shown && (
        <footer>
          <span class="muted">
            {count(shown)} of {count(rows.length)}
          </span>
          <Button onClick={() => setShown(shown + ROWS_AT_ONCE)} repeats>
            Show more
          </Button>
        </footer>
      )}
    </>
  );
}

function Gap({ goesOn }: { goesOn: boolean }) {
  return goesOn ? (
    <Empty icon="search" title="Nothing so far">
      The broker has more messages to look through.
    </Empty>
  ) : (
    <Empty icon="check" title="That was all" />
  );
}

/** A table of what the broker lists a page at a time. */
export function PagedTable<Row>({ pages, empty, ...table }: Props<Row> & { pages: Pages<Row> }) {
  const { forward, back } = pages;
  const isAll = !forward && !back;
  const unanswered = pages.value?.unanswered ?? [];
  const whenEmpty = unanswered.length === 0 && (isAll ? empty : <Gap goesOn={!!forward} />);
  return (
    <>
      {unanswered.map(({ node, application, error }) => (
        <div key={`${application}@${node}`} class="padded">
          <Alert tone="warn" title={`This lacks the part of ${application} on ${node}, which did not answer`}>
            {printable(error)}
          </Alert>
        </div>
      ))}
      <Await loaded={pages}>{({ items }) => <Table {...table} rows={items} empty={whenEmpty} />}</Await>
      {!isAll && (
        <footer>
          <span class="muted">Page {count(pages.number)}</span>
          <div class="row">
            <Button onClick={back} repeats>
              Previous
            </Button>
            <Button onClick={forward} repeats>
              {forward && !pages.value?.items.length ? "Keep looking" : "Next"}
            </Button>
          </div>
        </footer>
      )}
    </>
  );
}

/** Says that a list holds still, and since when. */
export function RefreshButton({ atMs, onClick }: { atMs?: number; onClick: () => void }) {
  return (
    <div class="row">
      <Button icon="retry" onClick={onClick}>
        Refresh
      </Button>
      {atMs && <span class="muted">As of {clock(atMs)}</span>}
    </div>
  );
}

/** A count, which is faint if it is zero. */
export function Amount({ of }: { of: number | string }) {
  return <span class={Number(of) ? "" : "muted"}>{count(of)}</span>;
}
