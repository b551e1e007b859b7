import { useCallback } from "preact/hooks";
import { Admin } from "../../api/admin";
import { trace } from "../../api/calls";
import type { Report, Trace } from "../../api/types";
import { LIVE_MS, useLoad } from "../../session/loading";
import { useIdentity } from "../../session/session";
import { printable } from "../../text/bytes";
import { Card, Page } from "../../ui/layout";
import { Payload } from "../../ui/payload";
import { Alert, Await } from "../../ui/states";
import { MessageActions } from "./message_actions";
import { Envelope, LastError, StateBadge, subjectOf } from "./report";
import { copiesOf, Timeline } from "./timeline";

// A trace has no payload, but the list of dead letters has.
function DeadPayload({ report: { node, application, id } }: { report: Report }) {
  const loaded = useLoad(
    useCallback(() => new Admin(node).ask("list_dead", { application, id }), [node, application, id]),
  );
  return (
    <Card title="Payload" padded>
      <Await loaded={loaded}>
        {({ messages: [letter] }) => letter && <Payload of={letter} name="payload" />}
      </Await>
    </Card>
  );
}

function TracePage({ traced, onChanged }: { traced: Trace; onChanged: () => void }) {
  const mayLook = useIdentity().role !== "application";
  return (
    <Page
      title={subjectOf(traced)}
      badge={<StateBadge of={traced} />}
      lead={`From ${traced.source} to ${traced.destination || "its subscribers"}`}
      actions={copiesOf(traced).length === 1 && <MessageActions report={traced} onDone={onChanged} />}
    >
      <LastError of={traced} />
      {traced.unreachable.map(({ node, why }) => (
        <Alert key={node} tone="warn" title={`${node} could not be asked`}>
          {printable(why)}
        </Alert>
      ))}
      <div class="columns">
        <Card title="Trail" padded>
          <Timeline traced={traced} onChanged={onChanged} />
        </Card>
        <Card title="Details" padded>
          <Envelope of={traced} />
        </Card>
      </div>
      {traced.state === "dead" && mayLook && <DeadPayload report={traced} />}
    </Page>
  );
}

/** One message, followed live across the nodes. */
export function MessagePage({ id }: { id: string }) {
  const loaded = useLoad(
    useCallback(() => trace(id), [id]),
    LIVE_MS,
  );
  return <Await loaded={loaded}>{(traced) => <TracePage traced={traced} onChanged={loaded.reload} />}</Await>;
}
