import type { Progress } from "../../api/admin";
import { useNode } from "../../session/session";
import { counted } from "../../text/quantities";
import { Button } from "../../ui/button";
import { FormButton } from "../../ui/dialog";
import { notify, useAction } from "../../ui/notices";
import { queuesOf } from "./queue_list";

export function PauseButton({ queue, paused }: { queue: string; paused: boolean }) {
  const { admin, refresh } = useNode();
  const toggle = useAction(async () => {
    await admin.change("pause", { application: queue, paused: !paused });
    notify(paused ? `Resumed ${queue}.` : `Paused ${queue}. It accepts messages and delivers none.`);
    refresh();
  });
  return (
    <Button icon={paused ? "play" : "pause"} onClick={toggle}>
      {paused ? "Resume" : "Pause"}
    </Button>
  );
}

/** It follows the queue while the question is open. */
function PurgeCount({ name }: { name: string }) {
  const { messages = 0, running } = queuesOf(useNode().status).find((queue) => queue.name === name) ?? {};
  const amount = counted(Number(messages) - Number(running ?? 0), "message");
  return (
    <p>
      This deletes <strong>{running === undefined ? `up to ${amount}` : amount}</strong> for good, the delayed
      ones too.{" "}
      {running === undefined ? "Those that are on the link already" : "Those that an instance holds"}, and
      dead letters, stay.
    </p>
  );
}

export function PurgeButton({ queue, onDone }: { queue: string; onDone: () => void }) {
  const { admin, refresh } = useNode();
  const purge = async (_: unknown, progress: Progress) => {
    try {
      notify(
        `Purged ${counted(await admin.applyToAll("purge", { application: queue }, progress), "waiting message")}.`,
      );
    } finally {
      refresh();
      onDone();
    }
  };
  return (
    <FormButton text="Purge" icon="trash" title={`Purge ${queue}?`} verb="Purge" dangerous action={purge}>
      <PurgeCount name={queue} />
    </FormButton>
  );
}

const BULK_ACTIONS = {
  retry_dead: {
    request: "retry_dead",
    text: "Retry all",
    icon: "retry",
    dangerous: false,
    done: "Retried",
    noun: "dead letter",
    warning:
      "They go back into their queues, and their handlers run again. Unseen failures are left out, since their callers can still fetch the error.",
  },
  retry_unseen: {
    request: "retry_dead",
    text: "Retry unseen",
    icon: "retry",
    dangerous: false,
    done: "Retried",
    noun: "unseen failure",
    warning: "These calls failed, and nobody has fetched their results. Their handlers run again.",
  },
  drop_dead: {
    request: "drop_dead",
    text: "Drop all",
    icon: "trash",
    dangerous: true,
    done: "Dropped",
    noun: "dead letter",
    warning: "They are deleted for good, the unseen failures too.",
  },
} as const;

/** Acts on every message of a queue. For dead letters, the empty name means every queue. */
export function BulkActionButton({
  kind,
  queue,
  onDone,
}: {
  kind: keyof typeof BULK_ACTIONS;
  queue: string;
  onDone: () => void;
}) {
  const { admin, status, refresh } = useNode();
  const { request, text, icon, dangerous, done, noun, warning } = BULK_ACTIONS[kind];
  const selection = { application: queue, reason: kind === "retry_unseen" ? "unseen" : undefined };
  const applyToAll = async (_: unknown, progress: Progress) => {
    try {
      notify(`${done} ${counted(await admin.applyToAll(request, selection, progress), noun)}.`);
    } finally {
      refresh();
      onDone();
    }
  };
  const title = `${text.split(" ")[0]} every ${noun} ${queue ? `of ${queue}` : `on ${status.node}`}?`;
  return (
    <FormButton text={text} icon={icon} title={title} verb={text} dangerous={dangerous} action={applyToAll}>
      <p>{warning}</p>
    </FormButton>
  );
}
