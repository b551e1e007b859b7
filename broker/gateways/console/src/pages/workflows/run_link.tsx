import { useCallback } from "preact/hooks";
import type { Report } from "../../api/types";
import { runsOfKey } from "../../api/workflows";
import { useLoad } from "../../session/loading";
import { useIdentity } from "../../session/session";
import { bytesOf } from "../../text/bytes";
import { Alert } from "../../ui/states";
import { runHref } from "./parts";

/** For a message's page: leads to the run that the message has started, if there is one. */
export function RunLink({ report }: { report: Report }) {
  const { id, application, node, method, state } = report;
  const key = bytesOf(report, "key");
  const home = useIdentity().node;
  const { value: runs } = useLoad(
    useCallback(
      async () => (key && method && state !== "queued" ? runsOfKey({ application, node }, key) : []),
      [application, node, key, method, state],
    ),
  );
  const run = runs?.find((each) => each.id === id);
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
