// The wording that the pages of schedules share.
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

export const OVERLAPS: Record<string, string> = {
  skip: "Skip the firing",
  queue: "Queue it behind that run",
};

export const CATCH_UPS: Record<string, string> = {
  last: "Make up for the last firing",
  none: "Make up for none",
  all: "Make up for all",
};

export const timingOf = ({ cron, zone, every }: Schedule) =>
  cron ? `${cron} (${zone || "UTC"})` : `Every ${every}`;

export function RunBadge({ of: run }: { of: ScheduleRun }) {
  const [name, tone] = RUN_STATES[run.state];
  return <Badge tone={tone}>{Number(run.count) > 1 ? `${name} × ${count(Number(run.count))}` : name}</Badge>;
}

export function ScheduleBadge({ of: { paused, problem } }: { of: Schedule }) {
  if (paused) return <Badge tone="warn">Paused</Badge>;
  return problem ? <Badge tone="bad">Blocked</Badge> : <Badge tone="good">Active</Badge>;
}
