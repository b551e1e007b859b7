import { useCallback } from "preact/hooks";
import type { Report } from "../../api/types";
import { runsOfKey } from "../../api/workflows";
import { LIVE_MS, useLoad } from "../../session/loading";
import { useIdentity } from "../../session/session";
import { bytesOf } from "../../text/bytes";
import { Alert } from "../../ui/states";
import { runHref } from "./parts";

/** For a message's page: leads to the run that the message has started, if there is one. */
export function RunLink({ report }: { report: Report }) {
  const { id, application, node, method, state } = report;
  const key = bytesOf(report, "key");
  const home = useIdentity().node;
  const find = useCallback(async () => {
    if (!key || !method || state === "queued") return undefined;
    return (await runsOfKey({ application, node }, key)).find((each) => each.id === id);
  }, [id, application, node, key, method, state]);
  // A run exists only once its first turn has ended.
  const { value: run } = useLoad(find, state === "running" ? LIVE_MS : undefined, Boolean);
  if (!run) return null;
  const open = (
    <a class="button" href={runHref(run, { node: node === home ? "" : node })}>
      Show the run
    </a>
  );
  return (
    <Alert tone="neutral" action={open}>
      This call has started a workflow.
    </Alert>
  );
}
