// A page of a run's journal as a timeline, in which a step and its result are one item.
import { useState } from "preact/hooks";
import { isOpen, type JournalEntry, type RunWithJournal } from "../../api/workflows";
import { href } from "../../session/location";
import { bytesText, printable } from "../../text/bytes";
import { counted, duration, moment } from "../../text/quantities";
import { Badge, type Tone } from "../../ui/layout";
import { hasValue, Payload } from "../../ui/payload";
import { When } from "../messages/timeline";
import { shortName } from "./parts";

const OPENS_A_STEP = ["call", "timer", "run"];

const TONES: Record<string, Tone> = {
  start: "accent",
  signal: "accent",
  cancel: "warn",
  result: "good",
  end: "good",
};

export function titleOf(entry: JournalEntry) {
  const { kind, address, summary } = entry;
  const method = shortName(entry.method);
  const titles: Record<string, string> = {
    start: `Start ${method}`,
    signal: `Signal ${method}`,
    cancel: "Asked to cancel",
    call: `Call ${method} on ${address}`,
    send: `Send ${method} to ${address}`,
    publish: `Publish ${address}`,
    timer: "Timer",
    wait: `Wait for ${method}`,
    run: `Run “${bytesText(entry, "name")}”`,
    undo: `Note the undo ${method} on ${address}`,
    end: "End",
  };
  return printable(titles[kind] ?? summary.charAt(0).toUpperCase() + summary.slice(1));
}

interface Item {
  entry: JournalEntry;
  result?: JournalEntry;
  isStopped?: boolean;
}

/** A result stays an item of its own if its step is on an earlier page. */
function itemsOf(journal: JournalEntry[]) {
  const items = new Map<number | undefined, Item>();
  for (const entry of journal) {
    const step = items.get(entry.step);
    if (step && entry.kind === "result") step.result = entry;
    else if (step && entry.kind === "cancel_step") step.isStopped = true;
    else items.set(entry.number, { entry });
  }
  return [...items.values()];
}

function outcomeOf({ entry, result, isStopped }: Item, run: RunWithJournal): [text: string, tone: Tone] {
  if (!OPENS_A_STEP.includes(entry.kind)) return ["", TONES[entry.kind] ?? "neutral"];
  if (result) return result.error ? ["Failed", "bad"] : ["Done", "good"];
  if (run.open_steps.some(({ number }) => number === entry.number) && isOpen(run)) return ["Open", "accent"];
  if (isStopped) return ["Stopped", "neutral"];
  const isLastPage = run.journal.at(-1)?.number === run.entries - 1;
  if (!isLastPage) return ["No result on this page", "neutral"];
  return isOpen(run) ? ["Open", "accent"] : ["No result", "neutral"];
}

function notesOf({ entry, result }: Item) {
  const { kind, at, due_at, address, account } = entry;
  const attempts = (result ?? entry).attempts ?? 0;
  const notes = [
    `Step ${entry.number}`,
    kind === "signal" && address && `from ${address}`,
    account && `by ${account}`,
    due_at && `until ${moment(due_at)}`,
    at && result?.at && `took ${duration(Date.parse(result.at) - Date.parse(at))}`,
    attempts > 1 && counted(attempts, "attempt"),
  ];
  return notes.filter(Boolean).join(" · ");
}

/** It renders the payload only once it is opened, since a page may have hundreds. */
function Contents({ name, of: entry }: { name: string; of?: JournalEntry }) {
  const [isShown, setShown] = useState(false);
  if (!entry || !hasValue(entry, "payload")) return null;
  return (
    <details onToggle={(event) => setShown(event.currentTarget.open)}>
      <summary>{name}</summary>
      {isShown && <Payload of={entry} name="payload" />}
    </details>
  );
}

function Step({ item, run }: { item: Item; run: RunWithJournal }) {
  const { entry, result } = item;
  const [outcome, tone] = outcomeOf(item, run);
  const error = (result ?? entry).error;
  return (
    <li class={error && entry.kind !== "cancel" ? "bad" : tone}>
      <div>
        <h3>
          {titleOf(entry)} {outcome && <Badge tone={tone}>{outcome}</Badge>}
        </h3>
        <p>
          {notesOf(item)}
          {entry.message && entry.kind !== "timer" && (
            <>
              {" "}
              · <a href={href("search", entry.message)}>Show trail</a>
            </>
          )}
        </p>
        {error && <p class="error">{printable(`${error.code}: ${error.message}`)}</p>}
        <Contents name={["result", "end"].includes(entry.kind) ? "Result" : "Payload"} of={entry} />
        <Contents name="Result" of={result} />
      </div>
      {entry.at && <When at={entry.at} start={run.started_at} />}
    </li>
  );
}

export function Steps({ run }: { run: RunWithJournal }) {
  return (
    <ol class="timeline">
      {itemsOf(run.journal).map((item) => (
        <Step key={`${run.run} ${item.entry.number}`} item={item} run={run} />
      ))}
    </ol>
  );
}
