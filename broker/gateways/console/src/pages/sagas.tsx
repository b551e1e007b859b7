import { useCallback, useState } from "preact/hooks";
import type { Admin } from "../api/admin";
import type { KeyState } from "../api/types";
import { useLoad } from "../session/loading";
import { go, href, type PageLocation } from "../session/location";
import { usePages, type Listing } from "../session/paging";
import { useMayChange, useNode } from "../session/session";
import { bytesText, printable, toBase64 } from "../text/bytes";
import { Button, LinkLikeButton } from "../ui/button";
import { Dialog, FormButton } from "../ui/dialog";
import { Select } from "../ui/fields";
import { Badge, Card, Facts, Page } from "../ui/layout";
import { notify } from "../ui/notices";
import { hasValue, Payload, PayloadPreview } from "../ui/payload";
import { Await, Empty } from "../ui/states";
import { PagedTable, type Column } from "../ui/table";

const MOST_PROBED = 50;

// A saga's own data is what people look for. The rest of its state is bookkeeping.
const partOf = (state: KeyState) => (hasValue(state, "data") ? "data" : "state");
const keyOf = (state: KeyState) => state.key_base64 ?? toBase64(state.key ?? "");
const phaseOf = ({ phase }: KeyState) => phase && <Badge tone="accent">{printable(phase)}</Badge>;

/** The application to show first: one that runs sagas, or else one that keeps other state. */
async function defaultApplication(admin: Admin, names: string[]) {
  const firsts = await Promise.all(
    names.slice(0, MOST_PROBED).map((application) => admin.ask("list_states", { application, limit: 1 })),
  );
  const having = (wanted: (state: KeyState) => unknown) =>
    names[firsts.findIndex(({ states }) => states.some(wanted))];
  return having(({ phase }) => phase) ?? having(() => true) ?? names[0] ?? "";
}

function DropButton({
  application,
  state,
  onDone,
}: {
  application: string;
  state: KeyState;
  onDone: () => void;
}) {
  const { admin } = useNode();
  const drop = async () => {
    await admin.change("drop_state", { application, key: keyOf(state) });
    notify(`Dropped the state of ${bytesText(state, "key")}.`);
    onDone();
  };
  return (
    <FormButton text="Drop" icon="trash" title="Drop this state?" verb="Drop" dangerous action={drop}>
      <p>It is deleted for good. A saga just ends: its steps are not undone.</p>
    </FormButton>
  );
}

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
  const onDropped = () => {
    onClose();
    onChanged();
  };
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
        {useMayChange() && <DropButton application={application} state={state} onDone={onDropped} />}
      </footer>
    </Dialog>
  );
}

const NONE = (
  <Empty icon="sagas" title="No running sagas">
    A saga is listed from its first step until it ends, as is any state that a handler keeps.
  </Empty>
);

function States({ application, names }: { application: string; names: string[] }) {
  const { admin } = useNode();
  const [open, setOpen] = useState<KeyState>();
  const listing: Listing<KeyState> = useCallback(
    async (from, limit) => {
      const { states, cursor } = await admin.ask("list_states", { application, cursor: from, limit });
      return { items: states, cursor };
    },
    [admin, application],
  );
  const pages = usePages(listing);
  const columns: Column<KeyState>[] = [
    {
      name: "Key",
      kind: "clipped",
      cell: (state) => (
        <LinkLikeButton onClick={() => setOpen(state)}>{bytesText(state, "key")}</LinkLikeButton>
      ),
    },
    { name: "Phase", cell: phaseOf },
    { name: "Type", kind: "clipped", cell: (state) => state.data_type ?? state.type },
    { name: "Data", kind: "fill", cell: (state) => <PayloadPreview of={state} name={partOf(state)} /> },
  ];
  return (
    <>
      <div class="toolbar short">
        <Select
          label="Application"
          choices={names}
          chosen={application}
          onChange={(name) => go("sagas", name)}
        />
        <Button icon="retry" onClick={pages.reload}>
          Refresh
        </Button>
      </div>
      <Card>
        <PagedTable pages={pages} columns={columns} keyOf={keyOf} empty={NONE} />
      </Card>
      {open && (
        <StateDialog
          application={application}
          state={open}
          onChanged={pages.reload}
          onClose={() => setOpen(undefined)}
        />
      )}
    </>
  );
}

export function Sagas({ place: { item } }: { place: PageLocation }) {
  const { admin, status } = useNode();
  const names = status.applications.map(({ settings }) => settings.name);
  const [namesAtFirst] = useState(names);
  const chosen = useLoad(
    useCallback(async () => item || defaultApplication(admin, namesAtFirst), [item, admin, namesAtFirst]),
  );
  return (
    <Page title="Sagas" lead="Running sagas, and other state that applications keep for their keys.">
      <Await loaded={chosen}>
        {(application) =>
          application ? <States application={application} names={names} /> : <Card>{NONE}</Card>
        }
      </Await>
    </Page>
  );
}
