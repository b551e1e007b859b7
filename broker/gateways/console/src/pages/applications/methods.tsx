import { useCallback } from "preact/hooks";
import type { MethodStats } from "../../api/types";
import { useLoad } from "../../session/loading";
import { useNode } from "../../session/session";
import { printable } from "../../text/bytes";
import { count, duration } from "../../text/quantities";
import { Badge, Card } from "../../ui/layout";
import { Table, type Column } from "../../ui/table";

// The answer holds the methods of all applications, so it is asked for less often than the rest of the status.
const RELOAD_EVERY_MS = 3000;

function meanOf(times: MethodStats["waited"]) {
  if (!times || !Number(times.count)) return "";
  const us = Number(times.total_us) / Number(times.count);
  return us < 1000 ? `${Math.round(us)} µs` : duration(us / 1000);
}

const outcomesOf = ({ outcomes }: MethodStats) => (
  <div class="row">
    {outcomes.map(({ code, count: amount }) => (
      <Badge key={code} tone={code === "OK" ? "good" : "bad"}>
        {code} {count(amount)}
      </Badge>
    ))}
  </div>
);

const COLUMNS: Column<MethodStats>[] = [
  { name: "Method", kind: "wrapped", cell: ({ method }) => printable(method) || "Raw messages" },
  { name: "Delivery", cell: ({ direct }) => (direct ? "Direct" : "Queued") },
  { name: "Outcomes", kind: "wrapped", cell: outcomesOf },
  { name: "Mean wait", kind: "number", cell: ({ waited }) => meanOf(waited) },
  { name: "Mean run", kind: "number", cell: ({ handled }) => meanOf(handled) },
];

export function Methods({ application }: { application: string }) {
  const { admin } = useNode();
  const { value: status } = useLoad(
    useCallback(() => admin.status({ withMethods: true }), [admin]),
    RELOAD_EVERY_MS,
  );
  const methods = status?.applications.find(({ settings }) => settings.name === application)?.method_stats;
  if (!methods?.length) return null;
  return (
    <Card title="Attempts since the broker started">
      <Table
        columns={COLUMNS}
        rows={methods}
        keyOf={({ method, direct }) => `${method} ${direct}`}
        empty={null}
      />
    </Card>
  );
}
