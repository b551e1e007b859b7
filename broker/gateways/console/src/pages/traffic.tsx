import type { Sample } from "../session/samples";
import { Chart, type Series } from "../ui/chart";

const RATES: Series[] = [
  { name: "Accepted", tone: "accent", valueOf: ({ rates }) => rates?.accepted },
  { name: "Handled", tone: "good", valueOf: ({ rates }) => rates?.handled },
  { name: "Retried", tone: "warn", valueOf: ({ rates }) => rates?.retried },
  { name: "Direct", tone: "neutral", valueOf: ({ rates }) => rates?.direct_calls },
];

const BACKLOG: Series[] = [
  { name: "Waiting", tone: "accent", valueOf: ({ waiting }) => waiting },
  { name: "Dead letters", tone: "bad", valueOf: ({ dead }) => dead },
];

const NODE_BACKLOG: Series[] = [
  ...BACKLOG,
  { name: "For other nodes", tone: "neutral", valueOf: ({ outbound }) => outbound },
];

export function TrafficCharts({ samples, ofNode }: { samples: Sample[]; ofNode?: boolean }) {
  return (
    <div class="columns">
      <Chart title="Messages per second" series={RATES} samples={samples} />
      <Chart title="Backlog" series={ofNode ? NODE_BACKLOG : BACKLOG} samples={samples} />
    </div>
  );
}
