// What a trace or a search leaves out of a message, fetched apart: its payload, its reply, and what holds its key.
import { useCallback } from "preact/hooks";
import { Admin } from "../../api/admin";
import { fetchReply, peekReply, type Reply } from "../../api/calls";
import { hasCode } from "../../api/http";
import type { Report } from "../../api/types";
import { LIVE_MS, useLoad } from "../../session/loading";
import { href } from "../../session/location";
import { useIdentity } from "../../session/session";
import { bytesOf } from "../../text/bytes";
import { Card } from "../../ui/layout";
import { hasValue, Payload, PayloadPreview } from "../../ui/payload";
import { Alert, Await } from "../../ui/states";
import { EditPayloadButton } from "./edit_payload";
import { STATES } from "./report";

const HOLDER_SEARCH = { limit: 100, pages: 20, everyMs: 5000 };

/** A message that has ended has none. */
export const hasPayload = ({ state }: Report) => !STATES[state].ended;

/** The report with its payload, or null if the message has left its queue. */
function useWithPayload({ node, application, id, state }: Report) {
  const kind = state === "dead" ? "list_dead" : "peek";
  return useLoad(
    useCallback(async () => {
      const { messages } = await new Admin(node).ask(kind, { application, id });
      return messages[0] ?? null;
    }, [node, application, id, kind]),
  );
}

export function PayloadCard({ report }: { report: Report }) {
  const loaded = useWithPayload(report);
  const edit = loaded.value && <EditPayloadButton letter={loaded.value} onDone={loaded.reload} />;
  return (
    <Card title="Payload" actions={edit} padded>
      <Await loaded={loaded}>
        {(whole) =>
          whole ? <Payload of={whole} name="payload" /> : <p class="muted">The message has moved on.</p>
        }
      </Await>
    </Card>
  );
}

export function FetchedPreview({ report }: { report: Report }) {
  const { value } = useWithPayload(report);
  return value ? <PayloadPreview of={value} name="payload" /> : null;
}

const isKept = (reply: Reply | null) => reply !== null;

/** Nothing for a call that is one-way, or whose result is no longer kept. */
export function ReplyCard({ id }: { id: string }) {
  const read = useIdentity().role === "application" ? fetchReply : peekReply;
  const load = useCallback(
    () => read(id).catch((error) => (hasCode(error, "NOT_FOUND") ? null : Promise.reject(error))),
    [read, id],
  );
  // The result may still be on its way back from another node.
  const { value: reply } = useLoad(load, LIVE_MS, isKept);
  if (!reply || !hasValue(reply, "reply")) return null;
  return (
    <Card title="Reply" padded>
      <Payload of={reply} name="reply" />
    </Card>
  );
}

const mayHoldKey = ({ holds_key, state }: Report) => holds_key || state === "running" || state === "retrying";

async function findKeyHolder(node: string, application: string, key: string) {
  let from = "";
  for (let page = 0; page < HOLDER_SEARCH.pages; page++) {
    const { messages, cursor } = await new Admin(node).ask("find", {
      application,
      key,
      cursor: from,
      limit: HOLDER_SEARCH.limit,
    });
    const holder = messages.find(mayHoldKey);
    if (holder || !cursor) return holder;
    from = cursor;
  }
}

/** For a message that waits behind its key. */
export function KeyHolder({ report }: { report: Report }) {
  const { node, application } = report;
  const key = bytesOf(report, "key");
  const { value: holder } = useLoad(
    useCallback(() => findKeyHolder(node, application, key), [node, application, key]),
    HOLDER_SEARCH.everyMs,
  );
  if (!holder) return null;
  const open = (
    <a class="button" href={href("search", holder.id)}>
      Show it
    </a>
  );
  return (
    <Alert
      tone="warn"
      title={holder.holds_key ? "A dead letter holds its key" : "An earlier message has its key"}
      action={open}
    >
      <code>{holder.id}</code>{" "}
      {holder.holds_key ? "must be retried or dropped first." : `is ${holder.state}.`}
    </Alert>
  );
}
