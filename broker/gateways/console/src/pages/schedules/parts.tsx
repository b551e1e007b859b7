// What the list of schedules and a schedule's own page both show.
import type { Schedule, ScheduleRun } from "../../api/schedules";
import { count } from "../../text/quantities";
import { Badge, type Tone } from "../../ui/layout";

const RUN_STATES: Record<ScheduleRun["state"], [name: string, tone: Tone]> = {
  open: ["Not ended", "accent"],
  succeeded: ["Succeeded", "good"],
  failed: ["Failed", "bad"],
  skipped: ["Skipped", "warn"],
  missed: ["Missed", "warn"],
};

export const timingOf = ({ cron, zone, every }: Schedule) =>
  cron ? `${cron} (${zone || "UTC"})` : `Every ${every}`;

export function RunBadge({ of: run }: { of: ScheduleRun }) {
  const [name, tone] = RUN_STATES[run.state];
  return <Badge tone={tone}>{Number(run.count) > 1 ? `${name} × ${count(Number(run.count))}` : name}</Badge>;
}

export function ScheduleBadge({ of: { paused, problem } }: { of: Schedule }) {
  if (paused) return <Badge tone="warn">Paused</Badge>;
  return problem ? <Badge tone="bad">Cannot fire</Badge> : <Badge tone="good">Active</Badge>;
}
