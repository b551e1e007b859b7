import type { ComponentChildren } from "preact";
import { useContext, useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Progress } from "../api/admin";
import { Concerns } from "../api/http";
import { partitionedOf } from "../api/partitions";
import { currentLocation, type PageLocation } from "../session/location";
import { NodeContext, type NodeView } from "../session/session";
import { printable } from "../text/bytes";
import { Button, type ButtonLook } from "./button";
import { onSubmit, type Entries } from "./fields";
import { notify } from "./notices";
import { Alert, errorText, Failure } from "./states";

interface DialogProps {
  title: string;
  /** The node that it shows or acts on: by default the one in view, and none if this is empty. */
  node?: string;
  wide?: boolean;
  onClose: () => void;
  children: ComponentChildren;
}

const PAGES_OF_APPLICATIONS = ["queues", "dead", "sagas", "workflows"];

/** On some pages, a change reaches every node of a partitioned application. */
function subjectOf({ admin, status }: NodeView, { page, item }: PageLocation) {
  const here = `On node ${status.node}`;
  if (admin.node || status.partitioned.length === 0 || !PAGES_OF_APPLICATIONS.includes(page)) return here;
  if (!item) return `${here}, and on every node of a partitioned application`;
  return partitionedOf(status, item) ? `On every node of ${item}` : here;
}

/** Open for as long as it is rendered. The browser keeps the focus inside, closes it on Escape, and gives the focus back. */
export function Dialog({ title, node, wide, onClose, children }: DialogProps) {
  const view = useContext(NodeContext);
  const subject = node === undefined ? view && subjectOf(view, currentLocation()) : node && `On node ${node}`;
  const element = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={element} class={wide ? "wide" : ""} aria-labelledby={titleId} onClose={onClose}>
      <div class="stack">
        <header>
          <h2 id={titleId}>{title}</h2>
          {subject && <p class="muted">{subject}</p>}
        </header>
        {children}
      </div>
    </dialog>
  );
}

export interface Submission extends Progress {
  /** The user has seen the concerns about these very entries, and insists. */
  insists: boolean;
}

function ConcernList({ of: { concerns } }: { of: Concerns }) {
  return (
    <div role="alert">
      <Alert tone="warn" title="Is this what you mean? Nothing has been changed yet.">
        {concerns.map((concern, index) => (
          <p key={index}>{printable(concern)}</p>
        ))}
      </Alert>
    </div>
  );
}

interface FormProps {
  /** The text of the button that submits. */
  verb: string;
  dangerous?: boolean;
  /** The dialog closes when this succeeds. Otherwise it shows the error or the Concerns, and keeps what was entered. */
  action: (entries: Entries, submission: Submission) => Promise<unknown>;
}

export function FormDialog({ verb, dangerous, action, children, ...dialog }: DialogProps & FormProps) {
  const [closed] = useState(() => new AbortController());
  const [working, setWorking] = useState("");
  const isRunning = useRef(false);
  const footer = useRef<HTMLElement>(null);
  const [error, setError] = useState<unknown>();
  useEffect(() => () => closed.abort(), [closed]);
  useEffect(() => {
    if (error) footer.current?.scrollIntoView({ block: "nearest" });
  }, [error]);

  const insists = error instanceof Concerns;
  const submit = async (entries: Entries) => {
    if (isRunning.current) return;
    isRunning.current = true;
    setError(undefined);
    setWorking("Working…");
    try {
      await action(entries, { signal: closed.signal, report: setWorking, insists });
      if (!closed.signal.aborted) dialog.onClose();
    } catch (failure) {
      if (closed.signal.aborted) notify(errorText(failure), "bad");
      else setError(failure);
    }
    isRunning.current = false;
    setWorking("");
  };
  return (
    <Dialog {...dialog}>
      <form class="stack" onSubmit={onSubmit(submit)} onInput={() => insists && setError(undefined)}>
        {children}
        {insists ? <ConcernList of={error} /> : !!error && <Failure error={error} />}
        <footer ref={footer} class="row">
          <span class="muted" role="status">
            {working}
          </span>
          <Button onClick={dialog.onClose}>{working ? "Close" : "Cancel"}</Button>
          <Button kind={dangerous ? "danger" : "primary"} submits>
            {insists ? `${verb} anyway` : verb}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}

/**
 * A button that opens a form, or a question if the children are only text. The dialog keeps the properties that it was
 * opened with, so that it acts on what the user saw.
 */
export function FormButton({
  text,
  kind,
  icon,
  label,
  ...form
}: ButtonLook & FormProps & Omit<DialogProps, "onClose"> & { text?: string }) {
  const [opened, setOpened] = useState<typeof form>();
  return (
    <>
      <Button kind={kind} icon={icon} label={label} onClick={() => setOpened(form)}>
        {text}
      </Button>
      {opened && <FormDialog {...opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}
