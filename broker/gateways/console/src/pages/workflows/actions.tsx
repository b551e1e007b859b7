import { useRef, useState } from "preact/hooks";
import type { Progress } from "../../api/admin";
import { randomKey } from "../../api/calls";
import { changeRun, type Run, type RunChange, type WorkflowHost } from "../../api/workflows";
import { bytesText, printable } from "../../text/bytes";
import { parseObject } from "../../text/json";
import { count, counted } from "../../text/quantities";
import { FormButton } from "../../ui/dialog";
import { Input, Select, TextArea, type Entries } from "../../ui/fields";
import { notify } from "../../ui/notices";
import { Await } from "../../ui/states";
import { useWorkflowMethods } from "./catalogue";

const AT_ONCE = 4;
const MOST_NAMED = 5;

const DONE = {
  signal: "Sent the signal to",
  cancel: "Asked to cancel",
  resume: "Resumed",
  terminate: "Terminated",
};

/** Each run gets its own request, since that can name the very run that the user has seen. */
async function changeRuns(runs: Run[], change: RunChange, { signal, report }: Progress) {
  const skipped: string[] = [];
  let done = 0;
  const changeOne = async (run: Run) => {
    const why = await changeRun(run, change);
    if (why) skipped.push(`${bytesText(run, "key")}: ${printable(why)}`);
    report(`${count(++done)} of ${count(runs.length)}. Closing stops it.`);
  };
  while (done < runs.length && !signal.aborted)
    await Promise.all(runs.slice(done, done + AT_ONCE).map(changeOne));
  const sentences = [
    `${DONE[change.action]} ${counted(done - skipped.length, "run")}.`,
    done < runs.length && `Stopped before the other ${count(runs.length - done)}.`,
    skipped.length > 0 && `Skipped ${count(skipped.length)}. ${skipped.slice(0, MOST_NAMED).join("; ")}`,
  ].filter(Boolean);
  notify(sentences.join(" "), sentences.length > 1 ? "warn" : "good");
}

function SignalFields({ host }: { host: WorkflowHost }) {
  const { signals, loaded } = useWorkflowMethods(host);
  const [name, setName] = useState<string>();
  const chosen = signals.find((signal) => signal.name === name) ?? signals[0];
  if (!chosen)
    return <Await loaded={loaded}>{() => <p class="muted">{host.application} takes no signal.</p>}</Await>;
  return (
    <>
      <Select
        label="Signal"
        name="signal"
        choices={signals.map((signal) => signal.name)}
        chosen={chosen.name}
        onChange={setName}
      />
      <TextArea
        key={chosen.name}
        label="Payload"
        name="payload"
        defaultValue={chosen.example}
        rows={6}
        hint="In JSON. Its key field is set to each run's key."
      />
    </>
  );
}

/** Gives a signal the same id again until it has reached all its runs, so that none gets it twice after an error. */
function useRequestId() {
  const unsettled = useRef<{ signature: string; id: string }>();
  const idOf = (change: RunChange) => {
    const signature = JSON.stringify(change);
    if (unsettled.current?.signature !== signature) unsettled.current = { signature, id: randomKey() };
    return unsettled.current.id;
  };
  return { idOf, settle: () => (unsettled.current = undefined) };
}

/** `runs` are open, as far as the user has seen. */
export function RunActions({ host, runs, onDone }: { host: WorkflowHost; runs: Run[]; onDone: () => void }) {
  const { idOf, settle } = useRequestId();
  const acting =
    (changeOf: (entries: Entries) => RunChange) => async (entries: Entries, progress: Progress) => {
      const change = changeOf(entries);
      await changeRuns(
        runs,
        change.action === "signal" ? { ...change, request_id: idOf(change) } : change,
        progress,
      );
      if (progress.signal.aborted) return;
      settle();
      onDone();
    };
  const signal = acting((entries) => ({
    action: "signal",
    signal: entries.text("signal"),
    payload: parseObject(entries.text("payload") || "{}"),
  }));
  const ending = (action: "cancel" | "terminate") =>
    acting((entries) => ({ action, reason: entries.text("reason") }));
  const reason = <Input label="Reason" name="reason" hint="It goes into the run's error." />;
  const [first] = runs;
  const these = first && runs.length === 1 ? bytesText(first, "key") : counted(runs.length, "run");
  return (
    <>
      {runs.some(({ state }) => state === "held") && (
        <FormButton
          text="Resume"
          icon="play"
          title={`Resume ${these}?`}
          verb="Resume"
          action={acting(() => ({ action: "resume" }))}
        >
          <p>A held run tries again. If the cause remains, it is held again, and loses nothing.</p>
        </FormButton>
      )}
      <FormButton text="Signal" icon="events" title={`Send a signal to ${these}`} verb="Send" action={signal}>
        <SignalFields host={host} />
      </FormButton>
      <FormButton
        text="Cancel run"
        icon="close"
        title={`Cancel ${these}?`}
        verb="Cancel run"
        dangerous
        action={ending("cancel")}
      >
        <p>
          The workflow's code is told, and can undo its steps. Its open calls and children are cancelled too.
          A held run is told once it goes on.
        </p>
        {reason}
      </FormButton>
      <FormButton
        text="Terminate"
        icon="trash"
        title={`Terminate ${these}?`}
        verb="Terminate"
        dangerous
        action={ending("terminate")}
      >
        <p>
          The run ends at once and for good, also if it is held. Its code does not run, so nothing is undone.
        </p>
        {reason}
      </FormButton>
    </>
  );
}
