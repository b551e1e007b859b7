import type { ComponentChildren } from "preact";
import { useCallback, useState } from "preact/hooks";
import type { SagaFilter } from "../../api/sagas";
import type { KeyState } from "../../api/types";
import { href } from "../../session/location";
import { usePages, type Listing } from "../../session/paging";
import { isRelease01, useMayChange, useNode } from "../../session/session";
import { bytesOf, bytesText, printable } from "../../text/bytes";
import { count } from "../../text/quantities";
import { Button, LinkLikeButton } from "../../ui/button";
import { Chooser, useChosen } from "../../ui/choosing";
import { Dialog } from "../../ui/dialog";
import { Badge, Card, Facts } from "../../ui/layout";
import { hasValue, Payload, PayloadPreview } from "../../ui/payload";
import { Empty } from "../../ui/states";
import { PagedTable, RefreshButton, type Column } from "../../ui/table";
import { DropStateButton, SagaActions } from "./actions";

// A saga's own data is what people look for. The rest of its state is bookkeeping.
const partOf = (state: KeyState) => (hasValue(state, "data") ? "data" : "state");
const keyOf = (state: KeyState) => bytesOf(state, "key");
const phaseOf = ({ phase }: KeyState) => phase && <Badge tone="accent">{printable(phase)}</Badge>;

export const NO_SAGAS = (
  <Empty icon="sagas" title="No running sagas">
    A saga is listed from its first step until it ends, as is any state that a handler keeps.
  </Empty>
);

function StateDialog({
  application,
  state,
  onChanged,
  onClose,
}: {
  application: string;
  state: KeyState;
  onChanged: () => void;
  onClose: () => void;
}) {
  const isSaga = !isRelease01(useNode().status) && !!state.phase;
  const onDone = () => {
    onClose();
    onChanged();
  };
  const actions = isSaga ? (
    <SagaActions application={application} sagas={[state]} onDone={onDone} />
  ) : (
    <DropStateButton application={application} state={state} onDone={onDone} />
  );
  return (
    <Dialog title={bytesText(state, "key")} wide onClose={onClose}>
      <Facts
        facts={[
          ["Phase", phaseOf(state)],
          ["Type", state.data_type ?? state.type],
        ]}
      />
      <Payload of={state} name={partOf(state)} />
      {partOf(state) === "data" && (
        <details>
          <summary>With its timer, open requests and undos</summary>
          <Payload of={state} name="state" />
        </details>
      )}
      <footer class="row">
        <Button onClick={onClose}>Close</Button>
        {state.key && (
          <a class="button" href={href("search", "", { key: state.key })}>
            Find its messages
          </a>
        )}
        {useMayChange() && actions}
      </footer>
    </Dialog>
  );
}

export function RunningSagas({ filter, tabs }: { filter: SagaFilter; tabs: ComponentChildren }) {
  const { admin, status } = useNode();
  const mayChoose = useMayChange() && !isRelease01(status);
  const [open, setOpen] = useState<KeyState>();
  const chosen = useChosen(keyOf);
  const listing: Listing<KeyState> = useCallback(
    async (from, limit) => {
      const { states, cursor, unanswered } = await admin.list("list_states", {
        ...filter,
        cursor: from,
        limit,
      });
      return { items: states, cursor, unanswered };
    },
    [admin, filter],
  );
  const pages = usePages(listing, { isCostly: !!filter.phase });
  const sagas = pages.value?.items.filter(({ phase }) => phase) ?? [];
  const onChanged = () => {
    chosen.clear();
    pages.reload();
  };
  const keyCell = (state: KeyState) => (
    <>
      {mayChoose && state.phase && <Chooser row={state} name={bytesText(state, "key")} chosen={chosen} />}
      <LinkLikeButton onClick={() => setOpen(state)}>{bytesText(state, "key")}</LinkLikeButton>
    </>
  );
  const columns: Column<KeyState>[] = [
    { name: "Key", kind: "clipped", cell: keyCell },
    { name: "Phase", cell: phaseOf },
    { name: "Type", kind: "clipped", cell: (state) => state.data_type ?? state.type },
    { name: "Data", kind: "fill", cell: (state) => <PayloadPreview of={state} name={partOf(state)} /> },
  ];
  const empty =
    filter.key_prefix || filter.phase ? <Empty icon="search" title="No running saga matches" /> : NO_SAGAS;
  return (
    <Card>
      <header>
        {tabs}
        <RefreshButton atMs={pages.atMs} onClick={pages.reload} />
      </header>
      {mayChoose && sagas.length > 0 && (
        <div class="padded row">
          <Button onClick={() => chosen.set(sagas, true)}>Choose this page</Button>
          {chosen.rows.length > 0 && (
            <>
              <Button onClick={chosen.clear}>Choose none</Button>
              <span class="muted">{count(chosen.rows.length)} chosen</span>
              <SagaActions application={filter.application} sagas={chosen.rows} onDone={onChanged} />
            </>
          )}
        </div>
      )}
      <PagedTable pages={pages} columns={columns} keyOf={keyOf} empty={empty} />
      {open && (
        <StateDialog
          application={filter.application}
          state={open}
          onChanged={onChanged}
          onClose={() => setOpen(undefined)}
        />
      )}
    </Card>
  );
}
