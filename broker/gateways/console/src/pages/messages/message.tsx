import { useCallback } from "preact/hooks";
import { trace } from "../../api/calls";
import type { Report, Trace } from "../../api/types";
import { LIVE_MS, useLoad } from "../../session/loading";
import { href } from "../../session/location";
import { useIdentity } from "../../session/session";
import { printable } from "../../text/bytes";
import { count } from "../../text/quantities";
import { Badge, Card, Page } from "../../ui/layout";
import { Alert, Await } from "../../ui/states";
import { RunLink } from "../workflows/run_link";
import { hasPayload, KeyHolder, PayloadCard, ReplyCard } from "./contents";
import { MessageActions } from "./message_actions";
import { StoredReplies } from "./replies";
import { Envelope, LastError, rowKeyOf, StateBadge, STATES, subjectOf } from "./report";
import { copiesOf, Timeline } from "./timeline";

/** How many copies are in each state. No one state is the message's. */
function CopyBadges({ copies }: { copies: Report[] }) {
  return (
    <>
      {[...new Set(copies.map(({ state }) => state))].map((state) => (
        <Badge key={state} tone={STATES[state].tone}>
          {STATES[state].name}: {count(copies.filter((copy) => copy.state === state).length)} of{" "}
          {count(copies.length)}
        </Badge>
      ))}
    </>
  );
}

function TracePage({ traced, onChanged }: { traced: Trace; onChanged: () => void }) {
  const mayLook = useIdentity().role !== "application";
  const copies = copiesOf(traced);
  const only = copies.length === 1 ? copies[0] : undefined;
  const stored = copies.find(({ state }) => state === "dead") ?? copies.find(hasPayload);
  const replies = copies.find((copy) => copy.stored_replies !== undefined)?.stored_replies;
  const behindKey = mayLook ? copies.filter(({ state }) => state === "behind_key") : [];
  return (
    <Page
      title={subjectOf(traced)}
      badge={only ? <StateBadge of={only} /> : <CopyBadges copies={copies} />}
      lead={`From ${traced.source} to ${traced.topic ? "its subscribers" : traced.destination}`}
      actions={only && <MessageActions report={only} onDone={onChanged} />}
    >
      {only && <LastError of={only} />}
      {only && mayLook && <RunLink report={only} />}
      {behindKey.map((copy, index) => (
        <KeyHolder key={rowKeyOf(copy, index)} report={copy} />
      ))}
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
          <Envelope of={only ?? traced} shared={!only} />
          {mayLook && (
            <a href={href("search", "", { correlation_id: traced.correlation_id ?? traced.id })}>
              All that descends from the same call
            </a>
          )}
        </Card>
      </div>
      {stored && mayLook && <PayloadCard key={stored.edited_at} report={stored} />}
      {replies !== undefined && <StoredReplies id={traced.id} stored={replies} />}
      {replies === undefined &&
        traced.method &&
        !traced.topic &&
        copies.some(({ state }) => state === "handled") && <ReplyCard id={traced.id} />}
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
