// The ways in which one message is shown.
import type { MessageState, Report } from "../../api/types";
import { href } from "../../session/location";
import { bytesText, printable } from "../../text/bytes";
import { count, moment } from "../../text/quantities";
import { Badge, Facts, type Fact, type Tone } from "../../ui/layout";
import { Alert } from "../../ui/states";

export const STATES: Record<MessageState, { name: string; tone: Tone; ended?: boolean }> = {
  queued: { name: "Queued", tone: "accent" },
  running: { name: "Running", tone: "accent" },
  in_transit: { name: "In transit", tone: "accent" },
  delayed: { name: "Delayed", tone: "neutral" },
  behind_key: { name: "Behind its key", tone: "neutral" },
  no_instance: { name: "No instance", tone: "warn" },
  paused: { name: "Paused", tone: "warn" },
  retrying: { name: "Retrying", tone: "warn" },
  link_down: { name: "Link down", tone: "warn" },
  no_path: { name: "No path", tone: "warn" },
  dead: { name: "Dead letter", tone: "bad" },
  handled: { name: "Handled", tone: "good", ended: true },
  failed: { name: "Failed", tone: "bad", ended: true },
  cancelled: { name: "Cancelled", tone: "neutral", ended: true },
  purged: { name: "Purged", tone: "neutral", ended: true },
  dropped: { name: "Dropped", tone: "neutral", ended: true },
  forwarded: { name: "Forwarded", tone: "neutral", ended: true },
  unknown: { name: "Unknown", tone: "neutral" },
};

export const REASONS: Record<string, string> = {
  exhausted: "Every attempt failed",
  failed: "Its handler gave a final error",
  skipped: "No instance has its method",
  undecodable: "Its payload is not a valid request",
  expired: "It did not start in time",
  unroutable: "It could not be taken any further",
  unseen: "It failed, and nobody has fetched the result",
  no_run: "It is a signal, and its run had ended or has not started",
};

export const reasonOf = ({ reason = "" }: { reason?: string }) => REASONS[reason] ?? reason;

const RUN_PREFIX = "waybill.run.";

/** A timer, step or result that the broker has queued for a workflow's run. */
export const belongsToRun = ({ method }: Report) => !!method?.startsWith(RUN_PREFIX);

export function subjectOf(report: Report) {
  const { topic, method = "Raw message" } = report;
  if (belongsToRun(report)) return `For a run of ${method.slice(RUN_PREFIX.length)}`;
  return topic ? `Event ${topic}` : method;
}

/** Copies of one message share its id. */
export const rowKeyOf = (report: Report, index: number) =>
  `${report.id} ${report.node} ${report.application} ${index}`;

export function StateBadge({ of }: { of: Report }) {
  return (
    <>
      <Badge tone={STATES[of.state].tone}>{STATES[of.state].name}</Badge>
      {of.holds_key && (
        <>
          {" "}
          <Badge tone="warn">Holds its key</Badge>
        </>
      )}
      {of.waiting_for && <span class="muted remark"> {printable(of.waiting_for)}</span>}
    </>
  );
}

/** Only what differs from an ordinary message. */
export function PriorityAndTenant({ of: report }: { of: Report }) {
  const tenant = bytesText(report, "tenant");
  const parts = [
    report.priority && report.priority !== "normal" && `${report.priority} priority`,
    tenant && `tenant ${tenant}`,
  ].filter(Boolean);
  return parts.length > 0 ? <div class="muted remark">{parts.join(" · ")}</div> : null;
}

export function LastError({ of: { last_error, state } }: { of: Report }) {
  if (!last_error) return null;
  const overcome = state === "handled";
  return (
    <Alert
      tone={overcome ? "neutral" : "bad"}
      title={overcome ? `An earlier attempt: ${last_error.code}` : last_error.code}
    >
      {printable(last_error.message)}
    </Alert>
  );
}

export function headersFact({ headers = [] }: Pick<Report, "headers">): Fact {
  const lines = headers.map((header, index) => (
    <div key={index}>
      <code>
        {bytesText(header, "name")}: {bytesText(header, "value")}
      </code>
    </div>
  ));
  return ["Headers", lines.length > 0 && lines];
}

/** With `shared`, only what holds for all copies of the message. */
export function Envelope({ of: report, shared }: { of: Report; shared?: boolean }) {
  const fine = { fine: true };
  const facts: Fact[] = [
    ["Id", <code>{report.id}</code>],
    ["From", report.source],
    ["To", !shared && report.destination],
    ["Method", report.method],
    ["Topic", report.topic],
    ["Delivery", report.delivery],
    ["Priority", report.priority],
    ["Tenant", bytesText(report, "tenant")],
    ["Key", bytesText(report, "key")],
    ["Idempotency key", bytesText(report, "idempotency_key")],
    ["Correlation", bytesText(report, "correlation_id")],
    [
      "Sent by the handler of",
      report.parent && (
        <a href={href("search", report.parent)}>
          <code>{report.parent}</code>
        </a>
      ),
    ],
    ["Accepted", moment(report.accepted_at, fine)],
    ["Expires", moment(report.expires_at, fine)],
    headersFact(report),
  ];
  const ofThisCopy: Fact[] = [
    [
      "Edited",
      report.edited_at && `${moment(report.edited_at)}${report.edited_by ? ` by ${report.edited_by}` : ""}`,
    ],
    [
      "Replaced by",
      report.replaced_by && (
        <a href={href("search", report.replaced_by)}>
          <code>{report.replaced_by}</code>
        </a>
      ),
    ],
    ["Attempts", count(report.attempts)],
    ["Waiting for", printable(report.waiting_for ?? "")],
    ["Set aside because", report.state === "dead" && reasonOf(report)],
    ["Holds its key", report.holds_key && "Later messages with its key wait until it is retried or dropped"],
    ["Next offered", moment(report.until, fine)],
  ];
  return <Facts facts={shared ? facts : [...facts, ...ofThisCopy]} />;
}
