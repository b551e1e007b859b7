import { useCallback, useState } from "preact/hooks";
import type { Route, RouteFilter, RouteSettings } from "../../api/types";
import { LIVE_MS, useLoad } from "../../session/loading";
import { useMayChange, useNode } from "../../session/session";
import { Button } from "../../ui/button";
import { FormButton } from "../../ui/dialog";
import { Badge, Card, Page } from "../../ui/layout";
import { notify } from "../../ui/notices";
import { Await, Empty } from "../../ui/states";
import { Table, type Column } from "../../ui/table";
import { Explainer } from "./explainer";
import { DISTRIBUTIONS, RouteDialog } from "./route_form";

function filterText({ to_application, to_node, from_application, from_node, delivery, method }: RouteFilter) {
  const address = (side: string, application?: string, node?: string) =>
    (application || node) && `${side} ${application || "*"}${node ? `@${node}` : ""}`;
  const conditions = [
    address("to", to_application, to_node),
    address("from", from_application, from_node),
    delivery?.toLowerCase(),
    method,
  ];
  return conditions.filter(Boolean).join(", ") || "any message";
}

function Matches({ of: { match, nodes } }: { of: RouteSettings }) {
  return (
    <>
      {match.map((filter, index) => (
        <div key={index}>
          {index > 0 && <span class="muted">or </span>}
          {filterText(filter)}
        </div>
      ))}
      {nodes.length > 0 && <div class="muted">only at {nodes.join(", ")}</div>}
    </>
  );
}

const targetsOf = ({ to }: RouteSettings) =>
  to.map(({ address, weight }, index) => (
    <div key={index}>
      {address} {weight > 1 && <Badge>× {weight}</Badge>}
    </div>
  ));

function RouteActions({
  route: { settings, from_file, revision },
  onEdit,
  onChanged,
}: {
  route: Route;
  onEdit: () => void;
  onChanged: () => void;
}) {
  const { admin } = useNode();
  const mayChange = useMayChange();
  const remove = async () => {
    await admin.change("remove_route", settings.name, { if_revision: revision });
    notify(`Removed ${settings.name}.`);
    onChanged();
  };
  if (from_file) return <Badge>In the file</Badge>;
  if (!mayChange) return null;
  return (
    <>
      <Button kind="quiet" icon="edit" label={`Edit ${settings.name}`} onClick={onEdit} />
      <FormButton
        kind="quiet"
        icon="trash"
        label={`Remove ${settings.name}`}
        title={`Remove ${settings.name}?`}
        verb="Remove"
        dangerous
        action={remove}
      >
        <p>New messages go by the next route that matches, or to their own address.</p>
      </FormButton>
    </>
  );
}

export function Routes() {
  const { admin, status } = useNode();
  const loaded = useLoad(
    useCallback(async () => (await admin.ask("list_routes", {})).routes, [admin]),
    LIVE_MS,
  );
  // The dialog is not its row's, since the row goes if somebody else removes the route.
  const [dialog, setDialog] = useState<{ edited?: Route }>();
  const columns: Column<Route>[] = [
    { name: "Route", kind: "clipped", cell: ({ settings }) => <strong>{settings.name}</strong> },
    { name: "Matches", kind: "wrapped", cell: ({ settings }) => <Matches of={settings} /> },
    { name: "Sends to", cell: ({ settings }) => targetsOf(settings) },
    { name: "Distribution", cell: ({ settings }) => DISTRIBUTIONS[settings.distribution] },
    {
      name: "Actions",
      kind: "actions",
      cell: (route) => (
        <RouteActions route={route} onEdit={() => setDialog({ edited: route })} onChanged={loaded.reload} />
      ),
    },
  ];
  const empty = (
    <Empty icon="routes" title="No routes">
      Every message goes to its own address. A route can spread messages over nodes, or redirect them.
    </Empty>
  );
  return (
    <Page
      title="Routes"
      lead={`The first route on ${status.node} that matches a message rewrites its destination.`}
      actions={
        useMayChange() && (
          <Button kind="primary" icon="plus" onClick={() => setDialog({})}>
            Add route
          </Button>
        )
      }
    >
      <Card>
        <Await loaded={loaded}>
          {(routes) => (
            <Table columns={columns} rows={routes} keyOf={({ settings }) => settings.name} empty={empty} />
          )}
        </Await>
      </Card>
      <Explainer />
      {dialog && <RouteDialog {...dialog} onSaved={loaded.reload} onClose={() => setDialog(undefined)} />}
    </Page>
  );
}
