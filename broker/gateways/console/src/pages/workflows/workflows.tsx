import type { Application } from "../../api/types";
import { href, type PageLocation } from "../../session/location";
import { useHostOf, useNode } from "../../session/session";
import { toBase64 } from "../../text/bytes";
import { count } from "../../text/quantities";
import { Badge, Card, Page } from "../../ui/layout";
import { Empty } from "../../ui/states";
import { Amount, Table, type Column } from "../../ui/table";
import { RunPage } from "./run";
import { RunList } from "./run_list";

const counter = (name: string, field: keyof NonNullable<Application["runs"]>): Column<Application> => ({
  name,
  kind: "number",
  cell: ({ runs }) => <Amount of={runs?.[field] ?? 0} />,
});

const COLUMNS: Column<Application>[] = [
  {
    name: "Application",
    kind: "fill",
    cell: ({ settings: { name }, runs }) => (
      <>
        <a href={href("workflows", name)}>{name}</a>{" "}
        {Number(runs?.held) > 0 && <Badge tone="bad">{count(runs?.held ?? 0)} held</Badge>}
      </>
    ),
  },
  counter("Open", "open"),
  counter("Started", "started"),
  counter("Completed", "completed"),
  counter("Failed", "failed"),
  counter("Cancelled", "cancelled"),
];

const NONE = (
  <Empty icon="workflows" title="No workflows yet">
    An application is listed here once it has hosted a method with the option <code>workflow</code>.
  </Empty>
);

export function Workflows({ place: { item: application, parameters } }: { place: PageLocation }) {
  const { status } = useNode();
  const node = useHostOf()(application);
  const get = (name: string) => parameters.get(name) ?? "";
  const key = get("key_base64") || toBase64(get("key"));
  const view = parameters.toString();
  if (application && key)
    return <RunPage key={view} name={{ application, node, key, method: get("method"), run: get("run") }} />;
  if (application) {
    const filter = { application, node, state: get("state"), method: get("method"), prefix: get("prefix") };
    return <RunList key={view} filter={filter} />;
  }
  return (
    <Page
      title="Workflows"
      lead={`The runs on ${status.node}. Those that have started and ended count from the broker's start.`}
    >
      <Card>
        <Table
          columns={COLUMNS}
          rows={status.applications.filter(({ runs }) => runs)}
          keyOf={({ settings }) => settings.name}
          empty={NONE}
        />
      </Card>
    </Page>
  );
}
