import type { Report, Time, Trace } from "../../api/types";
import { counted, duration, moment } from "../../text/quantities";
import type { Tone } from "../../ui/layout";
import { reasonOf, STATES } from "./report";

interface Step {
  title: string;
  note?: string;
  tone: Tone;
  at?: Time;
}

function hops({ trail = [] }: Report): Step[] {
  return trail.flatMap(({ node, arrived_at, departed_at }, index) => {
    const steps: Step[] = [];
    if (index > 0) steps.push({ title: `Arrived at ${node}`, tone: "accent", at: arrived_at });
    if (departed_at) steps.push({ title: `Left ${node}`, tone: "neutral", at: departed_at });
    return steps;
  });
}

function standing(report: Report): Step {
  const { name, tone } = STATES[report.state];
  const notes = [
    report.state === "dead" && reasonOf(report),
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

function stepsOf(journey: Trace): Step[] {
  const origin = journey.id.split(".").slice(0, -2).join(".");
  // An event, or a message that a route copied, is in several places.
  const places = journey.reports.filter(({ state }) => state !== "forwarded");
  return [
    {
      title: `Accepted at ${origin}`,
      note: `From ${journey.source} · ${journey.delivery}`,
      tone: "accent",
      at: journey.accepted_at,
    },
    ...hops(journey),
    ...(places.length ? places : [journey]).map(standing),
  ];
}

function When({ at, start }: { at?: Time; start?: Time }) {
  if (!at) return <div class="when">Now</div>;
  const elapsed = Date.parse(at) - Date.parse(start ?? at);
  return (
    <div class="when">
      <time dateTime={at}>{moment(at, { fine: true })}</time>
      {elapsed > 0 && <div>+{duration(elapsed)}</div>}
    </div>
  );
}

export function Timeline({ journey }: { journey: Trace }) {
  return (
    <ol class="timeline">
      {stepsOf(journey).map(({ title, note, tone, at }, index) => (
        <li key={index} class={tone}>
          <div>
            <h3>{title}</h3>
            <p>{note}</p>
          </div>
          <When at={at} start={journey.accepted_at} />
        </li>
      ))}
    </ol>
  );
}
