import { useState } from "preact/hooks";
import { hasCode } from "../../api/http";
import { repliesPath, type ReplyLine, type StoredReply } from "../../api/streams";
import { MAX_LINES, useFeed, type Source } from "../../session/feed";
import { printable } from "../../text/bytes";
import { count } from "../../text/quantities";
import { Button, LinkLikeButton } from "../../ui/button";
import { Dialog } from "../../ui/dialog";
import { FeedBadge } from "../../ui/feed_badge";
import { Badge, Card } from "../../ui/layout";
import { Payload, PayloadPreview } from "../../ui/payload";
import { Alert, Empty, Failure } from "../../ui/states";
import { Table, type Column } from "../../ui/table";

/** After a lost connection it goes on from the last reply. */
function replySource(id: string, after: number): Source<ReplyLine> {
  return {
    path: () => repliesPath(id, after),
    take(line) {
      if ("number" in line) after = line.number;
      return !("number" in line);
    },
  };
}

function ReplyDialog({ reply, onClose }: { reply: StoredReply; onClose: () => void }) {
  return (
    <Dialog title={`Reply ${count(reply.number)}`} node="" wide onClose={onClose}>
      <Payload of={reply} name="reply" />
      <footer class="row">
        <Button onClick={onClose}>Close</Button>
      </footer>
    </Dialog>
  );
}

interface Props {
  id: string;
  /** How many replies the call has stored. */
  stored: number;
}

function Replies({ id, stored, onRestart }: Props & { onRestart: () => void }) {
  const feed = useFeed(replySource(id, Math.max(stored - MAX_LINES, 0)));
  const [open, setOpen] = useState<StoredReply>();
  const lines = feed.lines.map(({ line }) => line);
  const replies = lines.filter((line) => "number" in line);
  const [last] = lines;
  const columns: Column<StoredReply>[] = [
    {
      name: "Number",
      cell: (reply) => <LinkLikeButton onClick={() => setOpen(reply)}>{count(reply.number)}</LinkLikeButton>,
    },
    { name: "Reply", kind: "wrapped", cell: (reply) => <PayloadPreview of={reply} name="reply" /> },
  ];
  const state = (
    <>
      {(replies.at(-1)?.number ?? 1) > 1 && <span class="muted">The latest {count(replies.length)}</span>}
      {last && "end" in last ? <Badge tone="good">Complete</Badge> : <FeedBadge of={feed} />}
    </>
  );
  const hasLapsed = hasCode(feed.error, "NOT_FOUND");
  return (
    <Card title="Replies" actions={state}>
      {last && "error" in last && (
        <Alert
          tone="bad"
          title={`The stream has ended with ${last.error.code}`}
          action={<Button onClick={onRestart}>Read again</Button>}
        >
          {printable(last.error.message)}
        </Alert>
      )}
      {!!feed.error && !hasLapsed && <Failure error={feed.error} retry={onRestart} />}
      <Table
        columns={columns}
        rows={replies}
        keyOf={({ number }) => number}
        empty={<Empty icon="queue" title={hasLapsed ? "The replies are no longer kept" : "No replies"} />}
      />
      {open && <ReplyDialog reply={open} onClose={() => setOpen(undefined)} />}
    </Card>
  );
}

/** The latest replies of a durable reply stream, as they come. */
export function StoredReplies(props: Props) {
  const [round, setRound] = useState(0);
  return <Replies key={round} {...props} onRestart={() => setRound(round + 1)} />;
}
