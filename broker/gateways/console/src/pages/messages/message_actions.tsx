import { Admin } from "../../api/admin";
import type { Report } from "../../api/types";
import { useIdentity } from "../../session/session";
import { Button } from "../../ui/button";
import { FormButton } from "../../ui/dialog";
import { notify, useAction } from "../../ui/notices";
import { belongsToRun, STATES } from "./report";

interface Props {
  report: Report;
  onDone: (action: "retried" | "removed") => void;
  /** For a table's row. */
  small?: boolean;
}

const buttonLook = (text: string, icon: "retry" | "trash" | "close", { small, report }: Props) =>
  small ? ({ icon, kind: "quiet", label: `${text} ${report.id}` } as const) : { icon, text };

function DeadLetterActions(props: Props) {
  const { node, application, id } = props.report;
  const retry = useAction(async () => {
    await new Admin(node).change("retry_dead", { application, id });
    notify(`${id} is back in its queue.`);
    props.onDone("retried");
  });
  const drop = async () => {
    await new Admin(node).change("drop_dead", { application, id });
    notify(`Dropped ${id}.`);
    props.onDone("removed");
  };
  return (
    <>
      <FormButton
        {...buttonLook("Drop", "trash", props)}
        title="Drop this dead letter?"
        node={node}
        verb="Drop"
        dangerous
        action={drop}
      >
        <p>
          <code>{id}</code> is deleted for good from the dead letters of {application}.
        </p>
      </FormButton>
      <Button kind="primary" {...buttonLook("Retry", "retry", props)} onClick={retry}>
        {!props.small && "Retry"}
      </Button>
    </>
  );
}

function CancelButton(props: Props) {
  const { node, application, id } = props.report;
  const cancel = async () => {
    await new Admin(node).change("cancel_copy", { application, id });
    notify(`Cancelled ${id}.`);
    props.onDone("removed");
  };
  return (
    <FormButton
      {...buttonLook("Cancel message", "close", props)}
      title="Cancel this message?"
      node={node}
      verb="Cancel message"
      dangerous
      action={cancel}
    >
      <p>
        <code>{id}</code> is taken out of the queue {application} and never delivered from there. Any copies
        in other queues stay.
      </p>
    </FormButton>
  );
}

/** What the user may do to a message in its state. Each goes to the node that holds it. */
export function MessageActions(props: Props) {
  const { role } = useIdentity();
  const { state } = props.report;
  if (state === "dead") return role === "admin" ? <DeadLetterActions {...props} /> : null;
  const waits =
    !STATES[state].ended && state !== "running" && state !== "in_transit" && !belongsToRun(props.report);
  return waits && role !== "reader" ? <CancelButton {...props} /> : null;
}
