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
  after: number;
  /** Reads again, from that many replies before the latest. */
  onRestart: (back: number) => void;
}

function Replies({ id, after, onRestart }: Props) {
  const feed = useFeed(replySource(id, after));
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
  // A long stream erases its oldest replies to make room.
  const isErased =
    hasCode(feed.error, "OUT_OF_RANGE") || (last && "error" in last && last.error.code === "OUT_OF_RANGE");
  const restart = () => onRestart(isErased ? 1 : MAX_LINES);
  const hasLapsed = hasCode(feed.error, "NOT_FOUND");
  return (
    <Card title="Replies" actions={state}>
      {last && "error" in last && (
        <Alert
          tone="bad"
          title={`The stream has ended with ${last.error.code}`}
          action={<Button onClick={restart}>Try again</Button>}
        >
          {printable(last.error.message)}
        </Alert>
      )}
      {!!feed.error && !hasLapsed && <Failure error={feed.error} retry={restart} />}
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

/** The latest replies of a durable reply stream, as they come. The call has `stored` so many. */
export function StoredReplies({ id, stored }: { id: string; stored: number }) {
  const [reading, setReading] = useState({ round: 0, back: MAX_LINES });
  const restart = (back: number) => setReading({ round: reading.round + 1, back });
  return (
    <Replies key={reading.round} id={id} after={Math.max(stored - reading.back, 0)} onRestart={restart} />
  );
}
