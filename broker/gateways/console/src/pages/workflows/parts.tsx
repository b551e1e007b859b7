// What the pages of workflows share.
import type { Run, RunState } from "../../api/workflows";
import { isOpen } from "../../api/workflows";
import { href } from "../../session/location";
import { bytesOf } from "../../text/bytes";
import { Badge, type Tone } from "../../ui/layout";

export const RUN_STATES: Record<RunState, [name: string, tone: Tone]> = {
  running: ["Running", "accent"],
  held: ["Held", "bad"],
  completed: ["Completed", "good"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "neutral"],
  terminated: ["Terminated", "warn"],
  restarted: ["Restarted", "neutral"],
};

/** "Ship" for "shipping.Shipping/Ship". */
export const shortName = (method = "") => method.slice(method.lastIndexOf("/") + 1);

/** `parameters` replace those of the link. Without `run`, it leads to the key's latest run. */
export function runHref(run: Run, parameters: Record<string, string> = {}) {
  const key: Record<string, string> = run.key ? { key: run.key } : { key_base64: bytesOf(run, "key") };
  return href("workflows", run.application, { ...key, method: run.method, run: run.run, ...parameters });
}

export function RunBadge({ of: run }: { of: Run }) {
  const [name, tone] = RUN_STATES[run.state];
  return (
    <>
      <Badge tone={tone}>{name}</Badge>{" "}
      {isOpen(run) && run.cancel_requested && <Badge tone="warn">Cancelling</Badge>}
    </>
  );
}
