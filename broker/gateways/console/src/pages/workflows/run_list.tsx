import { useCallback, useState } from "preact/hooks";
import { isOpen, listRuns, resumeHeldRuns, type Run, type RunFilter } from "../../api/workflows";
import { go } from "../../session/location";
import { usePages, type Listing } from "../../session/paging";
import { useMayChange, useNode } from "../../session/session";
import { bytesText, printable } from "../../text/bytes";
import { count, counted, moment } from "../../text/quantities";
import { Button } from "../../ui/button";
import { Chooser, useChosen, type Chosen } from "../../ui/choosing";
import { FormButton } from "../../ui/dialog";
import { Input, onSubmit, Select, type Choice, type Entries } from "../../ui/fields";
import { Card, Page } from "../../ui/layout";
import { notify, useAction } from "../../ui/notices";
import { Alert, Empty } from "../../ui/states";
import { PagedTable, RefreshButton, type Column } from "../../ui/table";
import { RunActions } from "./actions";
import { useWorkflowMethods } from "./catalogue";
import { RUN_STATES, RunBadge, runHref, shortName } from "./parts";

const MOST_CHOSEN = 1000;

const STATE_CHOICES: Choice[] = [
  ["", "Any"],
  ["open", "Running or held"],
  ...Object.entries(RUN_STATES).map(([state, [name]]): Choice => [state, name]),
];

const keyOf = ({ run }: Run) => run;

function Progress({ of: run }: { of: Run }) {
  const waitingFor = isOpen(run) && bytesText(run, "waiting_for");
  return (
    <>
      <div>{run.error ? printable(run.error.message) : waitingFor && `Waits for ${waitingFor}`}</div>
      <div class="muted">{bytesText(run, "status")}</div>
    </>
  );
}

const columnsWith = (chosen?: Chosen<Run>): Column<Run>[] => [
  {
    name: "Key",
    kind: "clipped",
    cell: (run) => (
      <>
        {chosen && isOpen(run) && <Chooser row={run} name={bytesText(run, "key")} chosen={chosen} />}
        <a href={runHref(run)}>{bytesText(run, "key")}</a>
      </>
    ),
  },
  { name: "Workflow", kind: "clipped", cell: ({ method }) => shortName(method) },
  { name: "State", cell: (run) => <RunBadge of={run} /> },
  { name: "Progress", kind: "fill", cell: (run) => <Progress of={run} /> },
  { name: "Started", kind: "number", cell: ({ started_at }) => moment(started_at) },
  { name: "Last turn", kind: "number", cell: ({ updated_at }) => moment(updated_at) },
];

function FilterForm({ filter }: { filter: RunFilter }) {
  const { workflows } = useWorkflowMethods(filter);
  const apply = (entries: Entries) =>
    go("workflows", filter.application, {
      prefix: entries.exact("prefix"),
      state: entries.text("state"),
      method: entries.text("method"),
    });
  return (
    <form class="toolbar short" onSubmit={onSubmit(apply)}>
      <Input label="Key, or its start" name="prefix" defaultValue={filter.prefix} />
      <Select label="State" name="state" choices={STATE_CHOICES} chosen={filter.state} />
      <Input
        label="Workflow"
        name="method"
        defaultValue={filter.method}
        suggestions={workflows}
        placeholder="Any"
      />
      <Button icon="search" submits>
        Filter
      </Button>
    </form>
  );
}

function HeldRuns({ filter, held, onResumed }: { filter: RunFilter; held: number; onResumed: () => void }) {
  const resume = async () => {
    const { affected } = await resumeHeldRuns(filter);
    notify(`Resumed ${counted(affected, "run")}.`);
    onResumed();
  };
  const action = useMayChange() && (
    <FormButton
      text="Resume all"
      icon="play"
      title={`Resume all held runs of ${filter.application}?`}
      verb="Resume all"
      action={resume}
    >
      <p>
        Each tries again, whatever the filter says. One whose cause remains is held again, and loses nothing.
      </p>
    </FormButton>
  );
  return (
    <Alert tone="warn" title={`${counted(held, "run")} held`} action={action}>
      A held run takes no turn until a new instance connects or it is resumed.
    </Alert>
  );
}

/** The first open runs that match, and whether there may be more. */
async function openRuns(filter: RunFilter) {
  const found: Run[] = [];
  let from = "";
  do {
    const { runs, cursor } = await listRuns(
      { ...filter, state: filter.state || "open" },
      from,
      MOST_CHOSEN - found.length,
    );
    found.push(...runs.filter(isOpen));
    from = cursor;
  } while (from && found.length < MOST_CHOSEN);
  return { found, hasMore: !!from };
}

function ChoiceBar({
  filter,
  chosen,
  onChanged,
}: {
  filter: RunFilter;
  chosen: Chosen<Run>;
  onChanged: () => void;
}) {
  const chooseAll = useAction(async () => {
    const { found, hasMore } = await openRuns(filter);
    chosen.set(found, true);
    if (hasMore)
      notify(
        `Chose only the first ${count(found.length)}. \`waybill workflow\` can change any number.`,
        "warn",
      );
  });
  return (
    <div class="padded row">
      <Button onClick={chooseAll}>Choose all that match</Button>
      {chosen.rows.length > 0 && (
        <>
          <Button onClick={chosen.clear}>Choose none</Button>
          <span class="muted">{count(chosen.rows.length)} chosen</span>
          <RunActions host={filter} runs={chosen.rows} onDone={onChanged} />
        </>
      )}
    </div>
  );
}

/** Keeps the first filter that it is given. */
export function RunList(props: { filter: RunFilter }) {
  const [filter] = useState(props.filter);
  const { status, refresh } = useNode();
  const counts = status.applications.find(({ settings }) => settings.name === filter.application)?.runs;
  const mayChange = useMayChange();
  const chosen = useChosen(keyOf);
  const listing: Listing<Run> = useCallback(
    async (from, limit) => {
      const { runs, cursor, unanswered } = await listRuns(filter, from, limit, { partial: true });
      return { items: runs, cursor, unanswered };
    },
    [filter],
  );
  const isFiltered = !!(filter.state || filter.method || filter.prefix);
  const pages = usePages(listing, { isCostly: isFiltered });
  const onChanged = () => {
    chosen.clear();
    pages.reload();
    refresh();
  };
  const empty = <Empty icon="workflows" title={isFiltered ? "No run matches" : "No runs"} />;
  return (
    <Page
      title={`Workflows of ${filter.application}`}
      lead={`${counted(counts?.open ?? 0, "open run")}. Ended runs come last.`}
    >
      {Number(counts?.held) > 0 && (
        <HeldRuns filter={filter} held={Number(counts?.held)} onResumed={onChanged} />
      )}
      <FilterForm filter={filter} />
      <Card title="Runs" actions={<RefreshButton atMs={pages.atMs} onClick={pages.reload} />}>
        {mayChange && (chosen.rows.length > 0 || pages.value?.items.some(isOpen)) && (
          <ChoiceBar filter={filter} chosen={chosen} onChanged={onChanged} />
        )}
        <PagedTable
          pages={pages}
          columns={columnsWith(mayChange ? chosen : undefined)}
          keyOf={keyOf}
          empty={empty}
        />
      </Card>
    </Page>
  );
}
