import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Report } from "../../api/types";
import { go, href } from "../../session/location";
import type { Pages } from "../../session/paging";
import { useNode } from "../../session/session";
import { Button, LinkLikeButton } from "../../ui/button";
import { Dialog } from "../../ui/dialog";
import { Payload } from "../../ui/payload";
import { PagedTable, type Column } from "../../ui/table";
import { KeyHolder } from "./contents";
import { EditPayloadButton } from "./edit_payload";
import { MessageActions } from "./message_actions";
import { Envelope, LastError, rowKeyOf, subjectOf } from "./report";

function MessageDialog({
  report,
  onChanged,
  onClose,
}: {
  report: Report;
  onChanged: () => void;
  onClose: () => void;
}) {
  const onDone = (action: string) => {
    onClose();
    // Whoever retries one message wants to see what becomes of it.
    if (action === "retried") go("search", report.id);
    else onChanged();
  };
  return (
    <Dialog title={subjectOf(report)} node={report.node} wide onClose={onClose}>
      <LastError of={report} />
      {report.state === "behind_key" && <KeyHolder report={report} />}
      <Payload of={report} name="payload" />
      <Envelope of={report} />
      <footer class="row">
        <Button onClick={onClose}>Close</Button>
        <a class="button" href={href("search", report.id)}>
          Show trail
        </a>
        <EditPayloadButton letter={report} onDone={onDone} />
        <MessageActions report={report} onDone={onDone} />
      </footer>
    </Dialog>
  );
}

/** Messages with their payloads. The first column opens one, and the last acts on it. */
export function MessageTable({
  pages,
  columns,
  empty,
  onChanged: onChangedToo,
}: {
  pages: Pages<Report>;
  columns: Column<Report>[];
  empty: ComponentChildren;
  /** For what else the page shows of these messages. */
  onChanged?: () => void;
}) {
  const { refresh } = useNode();
  const [open, setOpen] = useState<Report>();
  const onChanged = () => {
    pages.reload();
    refresh();
    onChangedToo?.();
  };
  const all: Column<Report>[] = [
    {
      name: "Message",
      kind: "clipped",
      cell: (report) => <LinkLikeButton onClick={() => setOpen(report)}>{subjectOf(report)}</LinkLikeButton>,
    },
    ...columns,
    {
      name: "Actions",
      kind: "actions",
      cell: (report) => <MessageActions report={report} onDone={onChanged} small />,
    },
  ];
  return (
    <>
      <PagedTable pages={pages} columns={all} keyOf={rowKeyOf} empty={empty} />
      {open && <MessageDialog report={open} onChanged={onChanged} onClose={() => setOpen(undefined)} />}
    </>
  );
}
