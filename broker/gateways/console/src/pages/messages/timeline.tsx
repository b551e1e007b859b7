import type { Report, Time, Trace } from "../../api/types";
import { printable } from "../../text/bytes";
import { counted, duration, moment } from "../../text/quantities";
import type { Tone } from "../../ui/layout";
import { MessageActions } from "./message_actions";
import { LastError, reasonOf, STATES } from "./report";

interface Step {
  title: string;
  note?: string;
  tone: Tone;
  at?: Time;
  /** Set if the step is one of several copies, which has its own actions. */
  copy?: Report;
}

function hops({ trail = [] }: Report): Step[] {
  return trail.flatMap(({ node, arrived_at, departed_at }, index) => {
    const steps: Step[] = [];
    if (index > 0) steps.push({ title: `Arrived at ${node}`, tone: "accent", at: arrived_at });
    if (departed_at) steps.push({ title: `Left ${node}`, tone: "neutral", at: departed_at });
    return steps;
  });
}

/** Copies share the first part of their ways. */
function hopsOfAll(copies: Report[]): Step[] {
  const steps = new Map(copies.flatMap(hops).map((step) => [`${step.title} ${step.at}`, step]));
  return [...steps.values()];
}

function stateStep(report: Report): Step {
  const { name, tone } = STATES[report.state];
  const notes = [
    report.state === "dead" && reasonOf(report),
    report.holds_key && "holds its key",
    report.waiting_for && printable(report.waiting_for),
    `Queue ${report.application}`,
    report.next_node && `next node ${report.next_node}`,
    report.attempts > 0 && counted(report.attempts, "attempt"),
    report.until && `until ${moment(report.until)}`,
  ];
  return {
    title: `${name} at ${report.node}`,
    note: notes.filter(Boolean).join(" · "),
    tone,
    at: report.ended_at,
  };
}

/** An event, or a message that a route copied, is in several queues. */
export function copiesOf(traced: Trace): Report[] {
  const copies = traced.reports.filter(({ state }) => state !== "forwarded");
  // The order must not follow the states, or a button would move to another copy under the pointer.
  copies.sort((a, b) => a.node.localeCompare(b.node) || a.application.localeCompare(b.application));
  return copies.length ? copies : [traced];
}

function stepsOf(traced: Trace): Step[] {
  const origin = traced.id.split(".").slice(0, -2).join(".");
  const copies = copiesOf(traced);
  return [
    {
      title: `Accepted at ${origin}`,
      note: `From ${traced.source} · ${traced.delivery}`,
      tone: "accent",
      at: traced.accepted_at,
    },
    ...hopsOfAll(copies),
    ...copies.map((copy) => ({ ...stateStep(copy), copy: copies.length > 1 ? copy : undefined })),
  ];
}

export function When({ at, start }: { at?: Time; start?: Time }) {
  if (!at) return <div class="when">Now</div>;
  const elapsed = Date.parse(at) - Date.parse(start ?? at);
  return (
    <div class="when">
      <time dateTime={at}>{moment(at, { fine: true })}</time>
      {elapsed > 0 && <div>+{duration(elapsed)}</div>}
    </div>
  );
}

export function Timeline({ traced, onChanged }: { traced: Trace; onChanged: () => void }) {
  return (
    <ol class="timeline">
      {stepsOf(traced).map(({ title, note, tone, at, copy }, index) => (
        <li key={copy ? `${copy.node} ${copy.application}` : index} class={tone}>
          <div>
            <h3>{title}</h3>
            <p>{note}</p>
            {copy && <LastError of={copy} />}
            {copy && (
              <div class="row">
                <MessageActions report={copy} onDone={onChanged} />
              </div>
            )}
          </div>
          <When at={at} start={traced.accepted_at} />
        </li>
      ))}
    </ol>
  );
}
