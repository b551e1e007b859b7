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
  const {
    messages = 0,
    running,
    runs,
  } = queuesOf(useNode().status).find((queue) => queue.name === name) ?? {};
  const hasRuns = Number(runs?.open) > 0;
  const amount = counted(Number(messages) - Number(running ?? 0), "message");
  return (
    <p>
      This deletes <strong>{running === undefined || hasRuns ? `up to ${amount}` : amount}</strong> for good,
      the delayed ones too.{" "}
      {running === undefined ? "Those that are on the link already" : "Those that an instance holds"}, and
      dead letters, stay.{hasRuns && " So do open runs, with their calls and timers."}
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
