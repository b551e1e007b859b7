import { useCallback } from "preact/hooks";
import type { Schedule, ScheduleRun } from "../../api/schedules";
import { LIVE_MS, useLoad } from "../../session/loading";
import { go, href } from "../../session/location";
import { useMayChange, useNode } from "../../session/session";
import { bytesText, printable } from "../../text/bytes";
import { BROWSER_ZONE, count, duration, moment } from "../../text/quantities";
import { Button } from "../../ui/button";
import { FormButton } from "../../ui/dialog";
import { Card, Facts, Page, type Fact } from "../../ui/layout";
import { notify, useAction } from "../../ui/notices";
import { hasValue, Payload } from "../../ui/payload";
import { Alert, Await, Empty } from "../../ui/states";
import { Table, type Column } from "../../ui/table";
import { CATCH_UPS, OVERLAPS, RunBadge, ScheduleBadge, timingOf } from "./parts";

const NEXT_TIMES = 5;

const RUN_COLUMNS: Column<ScheduleRun>[] = [
  { name: "Due", cell: ({ due_at, manual }) => `${moment(due_at)}${manual ? ", on request" : ""}` },
  { name: "State", cell: (run) => <RunBadge of={run} /> },
  {
    name: "Error",
    kind: "wrapped",
    cell: ({ error }) => error && printable(`${error.code}: ${error.message}`),
  },
  {
    name: "Took",
    kind: "number",
    cell: ({ sent_at, ended_at }) =>
      sent_at && ended_at && duration(Date.parse(ended_at) - Date.parse(sent_at)),
  },
  { name: "Message", cell: ({ id }) => id && <a href={href("search", id)}>Show trail</a> },
];

function factsOf(schedule: Schedule): Fact[] {
  const { to, method, from, owner, overlap, catch_up, started, failed, skipped, missed } = schedule;
  const headers = Object.entries(schedule.headers ?? {}).map(([name, value]) => `${name}=${value}`);
  return [
    ["Sends to", to],
    ["Method", method],
    ["Key", bytesText(schedule, "key")],
    ["Headers", printable(headers.join(", "))],
    ["Sent as", from],
    ["Added by", owner],
    ["While a run is open", OVERLAPS[overlap]],
    ["Skips for at most", schedule.overlap_limit],
    ["After an outage", CATCH_UPS[catch_up]],
    ["Runs", `${count(started)} started, ${count(failed)} failed`],
    ["Firings without a run", `${count(skipped)} skipped, ${count(missed)} missed`],
  ];
}

function Actions({
  schedule: { name, paused, from_file, to },
  onChanged,
}: {
  schedule: Schedule;
  onChanged: () => void;
}) {
  const { admin } = useNode();
  const apply = async (action: "pause" | "resume" | "run" | "remove", done: string) => {
    await admin.change("change_schedule", { name, action });
    notify(`${done} ${name}.`);
    if (action === "remove") go("schedules");
    else onChanged();
  };
  const toggle = useAction(() => (paused ? apply("resume", "Resumed") : apply("pause", "Paused")));
  return (
    <>
      <Button icon={paused ? "play" : "pause"} onClick={toggle}>
        {paused ? "Resume" : "Pause"}
      </Button>
      <FormButton
        text="Run now"
        icon="play"
        title={`Run ${name} now?`}
        verb="Run"
        action={() => apply("run", "Started a run of")}
      >
        <p>Its message goes to {to} at once. Its next times stay as they are.</p>
      </FormButton>
      {!from_file && (
        <FormButton
          text="Remove"
          icon="trash"
          title={`Remove ${name}?`}
          verb="Remove"
          dangerous
          action={() => apply("remove", "Removed")}
        >
          <p>It fires no more. The messages that it has sent stay on their way.</p>
        </FormButton>
      )}
    </>
  );
}

function SchedulePage({ schedule, onChanged }: { schedule: Schedule; onChanged: () => void }) {
  const { name, problem, paused, next, runs, from_file } = schedule;
  return (
    <Page
      title={name}
      badge={<ScheduleBadge of={schedule} />}
      lead={`${timingOf(schedule)}${from_file ? ", as the configuration file says" : ""}`}
      actions={useMayChange() && <Actions schedule={schedule} onChanged={onChanged} />}
    >
      {problem && (
        <Alert tone="bad" title="It cannot fire now, and keeps trying">
          {printable(problem)}
        </Alert>
      )}
      <Card title="Last runs">
        <Table
          columns={RUN_COLUMNS}
          rows={runs}
          keyOf={(_, index) => index}
          empty={<Empty icon="clock" title="It has not fired yet" />}
        />
      </Card>
      <div class="columns">
        <Card title="Next times" actions={<span class="muted">In your zone, {BROWSER_ZONE}</span>} padded>
          {paused ? (
            <p class="muted">None while it is paused.</p>
          ) : (
            <ol>
              {next.map((at) => (
                <li key={at}>
                  <time dateTime={at}>{moment(at)}</time>
                </li>
              ))}
            </ol>
          )}
        </Card>
        <Card title="Settings" padded>
          <Facts facts={factsOf(schedule)} />
          {hasValue(schedule, "payload") && <Payload of={schedule} name="payload" />}
        </Card>
      </div>
    </Page>
  );
}

export function ScheduleDetail({ name }: { name: string }) {
  const { admin } = useNode();
  const loaded = useLoad(
    useCallback(() => admin.ask("list_schedules", { name, next_count: NEXT_TIMES }), [admin, name]),
    LIVE_MS,
  );
  return (
    <Await loaded={loaded}>
      {({ schedules }) =>
        schedules?.[0] ? (
          <SchedulePage schedule={schedules[0]} onChanged={loaded.reload} />
        ) : (
          <Empty icon="clock" title="No such schedule" />
        )
      }
    </Await>
  );
}
