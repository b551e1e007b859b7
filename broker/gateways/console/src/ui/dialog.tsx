import type { ComponentChildren } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Progress } from "../api/admin";
import { Button, type ButtonLook } from "./button";
import { onSubmit, type Entries } from "./fields";
import { notify } from "./notices";
import { errorText, Failure } from "./states";

interface DialogProps {
  title: string;
  wide?: boolean;
  onClose: () => void;
  children: ComponentChildren;
}

/** Open for as long as it is rendered. The browser keeps the focus inside, closes it on Escape, and gives the focus back. */
export function Dialog({ title, wide, onClose, children }: DialogProps) {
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
        <h2 id={titleId}>{title}</h2>
        {children}
      </div>
    </dialog>
  );
}

interface FormProps {
  /** The text of the button that submits. */
  verb: string;
  dangerous?: boolean;
  /** The dialog closes when this succeeds. Otherwise it shows the error, and keeps what was entered. */
  action: (entries: Entries, progress: Progress) => Promise<unknown>;
}

export function FormDialog({ verb, dangerous, action, children, ...dialog }: DialogProps & FormProps) {
  const [closed] = useState(() => new AbortController());
  const [working, setWorking] = useState("");
  const footer = useRef<HTMLElement>(null);
  const [error, setError] = useState<unknown>();
  useEffect(() => () => closed.abort(), [closed]);
  useEffect(() => {
    if (error) footer.current?.scrollIntoView({ block: "nearest" });
  }, [error]);

  const submit = async (entries: Entries) => {
    if (working) return;
    setError(undefined);
    setWorking("Working…");
    try {
      await action(entries, { signal: closed.signal, report: setWorking });
      if (!closed.signal.aborted) dialog.onClose();
    } catch (failure) {
      if (closed.signal.aborted) notify(errorText(failure), "bad");
      else setError(failure);
    }
    setWorking("");
  };
  return (
    <Dialog {...dialog}>
      <form class="stack" onSubmit={onSubmit(submit)}>
        {children}
        {!!error && <Failure error={error} />}
        <footer ref={footer} class="row">
          <span class="muted" role="status">
            {working}
          </span>
          <Button onClick={dialog.onClose}>{working ? "Close" : "Cancel"}</Button>
          <Button kind={dangerous ? "danger" : "primary"} submits>
            {verb}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}

/** A button that opens a form, or a question if the children are only text. */
export function FormButton({
  text,
  kind,
  icon,
  label,
  ...form
}: ButtonLook & FormProps & Omit<DialogProps, "onClose"> & { text?: string }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button kind={kind} icon={icon} label={label} onClick={() => setOpen(true)}>
        {text}
      </Button>
      {open && <FormDialog {...form} onClose={() => setOpen(false)} />}
    </>
  );
}
