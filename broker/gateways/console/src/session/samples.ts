// The charts' history. The broker keeps none, so it is gathered from each status while the console is open.
import { useMemo, useRef } from "preact/hooks";
import type { Status } from "../api/types";
import { total } from "../text/quantities";
import { brokerNow } from "../text/time";

export const HISTORY_MS = 5 * 60_000;
// Rates are averaged over this many samples.
const RATE_SPAN = 3;

const COUNTERS = ["accepted", "handled", "retried", "direct_calls"] as const;
type Counter = (typeof COUNTERS)[number];

export interface Sample {
  atMs: number;
  uptimeMs: number;
  /** The nodes whose parts of partitioned applications the counters include. */
  sources: string;
  waiting: number;
  outbound: number;
  dead: number;
  counters: Record<Counter, number>;
  /** For each second. Absent in the first sample since the broker started. */
  rates?: Record<Counter, number>;
}

const eachCounter = (valueOf: (counter: Counter) => number) =>
  Object.fromEntries(COUNTERS.map((counter) => [counter, valueOf(counter)])) as Record<Counter, number>;

function sampleOf(status: Status, application: string | undefined, earlier: Sample[]): Sample {
  const applications = status.applications.filter(
    ({ settings }) => !application || settings.name === application,
  );
  const transits = application ? [] : status.transits;
  const uptimeMs = Number(status.uptime_ms);
  const counters = eachCounter((counter) => total(applications, (each) => each[counter]));
  const sources = status.partitioned
    .flatMap(({ shares }) => shares.filter(({ error }) => !error).map(({ node }) => node))
    .join();
  const base = earlier
    .slice(-RATE_SPAN)
    .find((sample) => sample.uptimeMs < uptimeMs && sample.sources === sources);
  return {
    atMs: brokerNow(),
    uptimeMs,
    sources,
    waiting: total(applications, (each) => each.messages),
    outbound: total(transits, (each) => each.messages),
    dead: total([...applications, ...transits], (each) => each.dead),
    counters,
    // Removing an application lowers the sums.
    rates:
      base &&
      eachCounter(
        (name) => (Math.max(counters[name] - base.counters[name], 0) * 1000) / (uptimeMs - base.uptimeMs),
      ),
  };
}

/** The recent samples of a whole node, or of one application. */
export function useSamples(status: Status | undefined, application?: string) {
  const history = useRef<Sample[]>([]);
  return useMemo(() => {
    const now = brokerNow();
    const recent = history.current.filter(({ atMs }) => atMs > now - HISTORY_MS && atMs <= now);
    history.current = status ? [...recent, sampleOf(status, application, recent)] : [];
    return history.current;
  }, [status, application]);
}
