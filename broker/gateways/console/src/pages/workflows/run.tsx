import { useCallback, useState } from "preact/hooks";
import {
  isOpen,
  nameOf,
  runStatus,
  showRun,
  type Run,
  type RunName,
  type RunWithJournal,
} from "../../api/workflows";
import { LIVE_MS, useLoad } from "../../session/loading";
import { href } from "../../session/location";
import { useMayChange } from "../../session/session";
import { bytesText, printable } from "../../text/bytes";
import { count, duration, moment, size } from "../../text/quantities";
import { Button } from "../../ui/button";
import { Card, Facts, Page, type Fact } from "../../ui/layout";
import { Payload } from "../../ui/payload";
import { Alert, Await } from "../../ui/states";
import { RunActions } from "./actions";
import { RunBadge, runHref } from "./parts";
import { Steps, titleOf } from "./steps";

const ENTRIES_A_PAGE = 200;

/** Without `first`, it has the end of the journal. */
async function loadRun(name: RunName, first?: number) {
  if (first !== undefined) return showRun(name, first, ENTRIES_A_PAGE);
  const run = await runStatus(name);
  // The journal may grow before the second request.
  return showRun(nameOf(run), Math.max(run.entries - ENTRIES_A_PAGE, 0), 2 * ENTRIES_A_PAGE);
}

const hasEnded = (run: Run) => !isOpen(run);

function factsOf(run: Run): Fact[] {
  const span = Date.parse(run.updated_at) - Date.parse(run.started_at);
  return [
    ["Status", bytesText(run, "status")],
    ["Workflow", run.method],
    ["Application", <a href={href("workflows", run.application)}>{run.application}</a>],
    ["Started by", run.caller],
    [
      "Its call",
      <a href={href("search", run.id)}>
        <code>{run.id}</code>
      </a>,
    ],
    ["Started", moment(run.started_at, { fine: true })],
    [isOpen(run) ? "Last turn" : "Ended", moment(run.updated_at, { fine: true })],
    ["Took", hasEnded(run) && duration(span)],
    ["Restarts", run.restarts > 0 && count(run.restarts)],
    ["Journal", `${count(run.entries)} ${run.entries === 1 ? "entry" : "entries"}, ${size(run.bytes)}`],
    ["Inputs that wait", run.waiting_inputs > 0 && count(run.waiting_inputs)],
  ];
}

function Problems({ of: run }: { of: RunWithJournal }) {
  const { state, error, obstacles } = run;
  const latest = (
    <a class="button" href={runHref(run, { run: "" })}>
      Show the latest run
    </a>
  );
  return (
    <>
      {error && (
        <Alert
          tone={state === "held" || state === "failed" ? "bad" : "neutral"}
          title={state === "held" ? "The run is held" : error.code}
        >
          {printable(error.message)}
          {state === "held" && (
            <p class="muted">
              Nothing is lost. It tries again when an instance connects, or when it is resumed.
            </p>
          )}
        </Alert>
      )}
      {obstacles.length > 0 && (
        <Alert tone="warn" title="It cannot take a turn now">
          {printable(obstacles.join("\n"))}
        </Alert>
      )}
      {state === "restarted" && (
        <Alert tone="neutral" action={latest}>
          The workflow has gone on with a new journal.
        </Alert>
      )}
    </>
  );
}

function Waiting({ of: run }: { of: RunWithJournal }) {
  const awaited = bytesText(run, "waiting_for");
  const explained = run.open_steps.filter(({ why }) => why);
  if (!isOpen(run) || (!awaited && explained.length === 0)) return null;
  return (
    <Card title="Waits for" padded>
      {awaited && <p class="comment">{awaited}</p>}
      {explained.length > 0 && (
        <Facts facts={explained.map((step) => [titleOf(step), printable(step.why ?? "")])} />
      )}
    </Card>
  );
}

function JournalPages({
  run: { journal, entries },
  onTurn,
}: {
  run: RunWithJournal;
  onTurn: (first?: number) => void;
}) {
  const first = journal[0]?.number ?? 0;
  const next = first + journal.length;
  if (first === 0 && next >= entries) return null;
  const earlier = (to: number) => (first > 0 ? () => onTurn(Math.max(to, 0)) : undefined);
  const later = (to?: number) => (next < entries ? () => onTurn(to) : undefined);
  return (
    <div class="row">
      <Button onClick={earlier(0)}>First</Button>
      <Button onClick={earlier(first - ENTRIES_A_PAGE)} repeats>
        Earlier
      </Button>
      <Button onClick={later(next)} repeats>
        Later
      </Button>
      <Button onClick={later()}>Last</Button>
      <span class="muted">
        Steps {count(first)} to {count(next - 1)}
      </span>
    </div>
  );
}

function RunView({
  run,
  onTurn,
  onChanged,
}: {
  run: RunWithJournal;
  onTurn: (first?: number) => void;
  onChanged: () => void;
}) {
  const last = run.journal.at(-1);
  return (
    <Page
      title={bytesText(run, "key")}
      badge={<RunBadge of={run} />}
      lead={`A run of ${run.method} at ${run.application}${run.node && `@${run.node}`}`}
      actions={useMayChange() && isOpen(run) && <RunActions host={run} runs={[run]} onDone={onChanged} />}
    >
      <Problems of={run} />
      <div class="columns from-top">
        <Card title="Steps" padded>
          <JournalPages run={run} onTurn={onTurn} />
          <Steps run={run} />
        </Card>
        <div class="stack">
          <Waiting of={run} />
          {run.state === "completed" && last?.kind === "end" && (
            <Card title="Result" padded>
              <Payload of={last} name="payload" />
            </Card>
          )}
          <Card title="Details" padded>
            <Facts facts={factsOf(run)} />
            <a href={href("search", "", { correlation_id: run.correlation_id || run.id })}>
              All that descends from the same call
            </a>
          </Card>
        </div>
      </div>
    </Page>
  );
}

/** One run, followed live until it ends. Keeps the first name that it is given. */
export function RunPage(props: { name: RunName }) {
  const [name] = useState(props.name);
  const [first, setFirst] = useState<number>();
  const loaded = useLoad<RunWithJournal>(
    useCallback(() => loadRun(name, first), [name, first]),
    LIVE_MS,
    name.run ? hasEnded : undefined,
  );
  return (
    <Await loaded={loaded}>
      {(run) => <RunView run={run} onTurn={setFirst} onChanged={loaded.reload} />}
    </Await>
  );
}
