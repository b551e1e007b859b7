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
import { Timeline } from "./timeline";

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

function Journey({ journey, onChanged }: { journey: Trace; onChanged: () => void }) {
  const mayLook = useIdentity().role !== "application";
  return (
    <Page
      title={subjectOf(journey)}
      badge={<StateBadge of={journey} />}
      lead={`From ${journey.source} to ${journey.destination || "its subscribers"}`}
      actions={<MessageActions report={journey} onDone={onChanged} />}
    >
      <LastError of={journey} />
      {journey.unreachable.map(({ node, why }) => (
        <Alert key={node} tone="warn" title={`${node} could not be asked`}>
          {printable(why)}
        </Alert>
      ))}
      <div class="columns">
        <Card title="Trail" padded>
          <Timeline journey={journey} />
        </Card>
        <Card title="Details" padded>
          <Envelope of={journey} />
        </Card>
      </div>
      {journey.state === "dead" && mayLook && <DeadPayload report={journey} />}
    </Page>
  );
}

/** One message, followed live across the nodes. */
export function MessagePage({ id }: { id: string }) {
  const loaded = useLoad(
    useCallback(() => trace(id), [id]),
    LIVE_MS,
  );
  return (
    <Await loaded={loaded}>{(journey) => <Journey journey={journey} onChanged={loaded.reload} />}</Await>
  );
}
