// Retrying or dropping many dead letters. Each question says how many, and the action leaves alone what has failed since.
import { useCallback, useMemo, useState } from "preact/hooks";
import type { Admin, Progress } from "../../api/admin";
import type { DeadFilter } from "../../api/dead_letters";
import { useLoad } from "../../session/loading";
import { isRelease01, useNode } from "../../session/session";
import { counted, total } from "../../text/quantities";
import { Button, type ButtonLook } from "../../ui/button";
import { FormDialog } from "../../ui/dialog";
import { notify } from "../../ui/notices";

const ACTIONS = {
  retry_dead: {
    verb: "Retry",
    done: "Retried",
    icon: "retry",
    effect: "go back into their queues, and their handlers run again",
  },
  drop_dead: { verb: "Drop", done: "Dropped", icon: "trash", effect: "are deleted for good" },
} as const;

interface Props {
  kind: keyof typeof ACTIONS;
  filter: DeadFilter;
  /** Completes "the dead letters", as in "of Mail". */
  which: string;
  /** The button's text. Without it the button is small, and has only this `label`. */
  text?: string;
  label?: string;
  onDone: () => void;
}

const leavesUnseenOut = ({ kind, filter }: Pick<Props, "kind" | "filter">) =>
  kind === "retry_dead" && !filter.reason;

async function measure(admin: Admin, kind: Props["kind"], filter: DeadFilter) {
  const { groups = [] } = await admin.ask("summarize_dead", filter);
  const affected = groups.filter(({ reason }) => reason !== "unseen" || !leavesUnseenOut({ kind, filter }));
  return {
    amount: total(affected, (group) => group.count),
    untilMs: Math.max(1, ...affected.map((group) => group.until_ms)),
  };
}

function BulkDialog({ kind, filter, which, text, onDone, onClose }: Props & { onClose: () => void }) {
  const { admin, status, refresh } = useNode();
  const { verb, done, effect } = ACTIONS[kind];
  const noun = filter.reason === "unseen" ? "unseen failure" : "dead letter";
  const canMeasure = !isRelease01(status);
  const measuring = useMemo(
    async () => (canMeasure ? measure(admin, kind, filter) : undefined),
    [admin, kind, filter, canMeasure],
  );
  const { value: measured } = useLoad(useCallback(() => measuring, [measuring]));
  const apply = async (_: unknown, progress: Progress) => {
    try {
      const selection = { ...filter, until_ms: (await measuring)?.untilMs };
      notify(`${done} ${counted(await admin.applyToAll(kind, selection, progress), noun)}.`);
    } finally {
      refresh();
      onDone();
    }
  };
  return (
    <FormDialog
      title={`${verb} the ${noun}s ${which}?`}
      verb={text ?? verb}
      dangerous={kind === "drop_dead"}
      action={apply}
      onClose={onClose}
    >
      <p>
        {measured && (
          <>
            This affects <strong>{counted(measured.amount, noun)}</strong>.{" "}
          </>
        )}
        They {effect}.{" "}
        {leavesUnseenOut({ kind, filter }) &&
          "Unseen failures are left out, since their callers can still fetch the error."}
      </p>
    </FormDialog>
  );
}

export function BulkButton(props: Props) {
  const [opened, setOpened] = useState<Props>();
  const { kind, text, label } = props;
  const look: ButtonLook = { icon: ACTIONS[kind].icon, label, kind: text ? undefined : "quiet" };
  return (
    <>
      <Button {...look} onClick={() => setOpened(props)}>
        {text}
      </Button>
      {opened && <BulkDialog {...opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}
