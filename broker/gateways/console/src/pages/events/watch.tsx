import { useState } from "preact/hooks";
import { ApiError } from "../../api/http";
import { watchPath, type Gap, type WatchedEvent, type WatchLine } from "../../api/streams";
import { useFeed, type Kept, type Source } from "../../session/feed";
import { bytesText, printable } from "../../text/bytes";
import { count, counted, moment } from "../../text/quantities";
import { Button, LinkLikeButton } from "../../ui/button";
import { FeedBadge } from "../../ui/feed_badge";
import { Badge, Card } from "../../ui/layout";
import { PayloadPreview } from "../../ui/payload";
import { Empty, Failure } from "../../ui/states";
import { Table, type Column } from "../../ui/table";
import { EventDialog } from "./event_dialog";

/** Its totals include the lines that the feed no longer keeps. */
class WatchSource implements Source<WatchLine> {
  events = 0;
  gaps = 0;
  private missed = 0;
  private isMissedExact = true;

  constructor(private readonly pattern: string) {}

  path = () => watchPath(this.pattern);

  take(line: WatchLine) {
    if ("error" in line) throw new ApiError(line.error.code, line.error.message);
    if ("gap" in line) this.countGap(line.gap);
    else this.events++;
    return false;
  }

  interruption(why: string) {
    this.countGap({ why });
    return { gap: { why } };
  }

  describeGaps() {
    const missed = `, ${this.isMissedExact ? "" : "at least "}${count(this.missed)} missed`;
    return counted(this.gaps, "gap") + (this.missed ? missed : "");
  }

  private countGap({ missed }: Gap) {
    this.gaps++;
    this.missed += missed ?? 0;
    this.isMissedExact &&= missed !== undefined;
  }
}

function gapText({ node, missed, why }: Gap) {
  const what = missed === undefined ? "Events may have been missed" : `Missed ${counted(missed, "event")}`;
  return `${what}${node ? ` from ${node}` : ""}: ${printable(why)}`;
}

function columnsWith(open: (event: WatchedEvent) => void): Column<Kept<WatchLine>>[] {
  const column = (
    name: string,
    kind: Column<unknown>["kind"],
    ofEvent: Column<WatchedEvent>["cell"],
    ofGap?: Column<Gap>["cell"],
  ): Column<Kept<WatchLine>> => ({
    name,
    kind,
    cell: ({ line }) => ("gap" in line ? ofGap?.(line.gap) : "topic" in line && ofEvent(line)),
  });
  return [
    column(
      "Topic",
      "clipped",
      (event) => <LinkLikeButton onClick={() => open(event)}>{event.topic}</LinkLikeButton>,
      () => <Badge tone="warn">Gap</Badge>,
    ),
    column(
      "Payload",
      "fill",
      (event) => <PayloadPreview of={event} name="payload" />,
      (gap) => <span class="unclipped">{gapText(gap)}</span>,
    ),
    column("Key", "clipped", (event) => bytesText(event, "key")),
    column("From", "clipped", ({ source, node }) => (source.includes("@") ? source : `${source}@${node}`)),
    column("Published", "number", ({ accepted_at }) => moment(accepted_at, { fine: true })),
  ];
}

const NOTHING_YET = (
  <Empty icon="events" title="No event so far">
    Those that were published before the watch began are not shown.
  </Empty>
);

export function Watch({ pattern, onRestart }: { pattern: string; onRestart: () => void }) {
  const [source] = useState(() => new WatchSource(pattern));
  const feed = useFeed(source);
  // A pause holds only the list still. The watch goes on.
  const [paused, setPaused] = useState<{ lines: Kept<WatchLine>[]; events: number }>();
  const [open, setOpen] = useState<WatchedEvent>();
  const lines = paused?.lines ?? feed.lines;
  const eventsIn = (some: Kept<WatchLine>[]) => some.filter(({ line }) => "topic" in line).length;
  const toggle = () => setPaused(paused ? undefined : { lines, events: source.events });
  const notes = [
    counted(source.events, "event"),
    paused && `${count(source.events - paused.events)} since the pause`,
    (lines.at(-1)?.position ?? 1) > 1 && `the list has the latest ${count(eventsIn(lines))}`,
  ];
  return (
    <Card>
      <header>
        <div class="row">
          <Button icon={paused ? "play" : "pause"} onClick={toggle}>
            {paused ? "Resume" : "Pause"}
          </Button>
          <FeedBadge of={feed} />
          {source.gaps > 0 && <Badge tone="warn">{source.describeGaps()}</Badge>}
        </div>
        <span class="muted">{notes.filter(Boolean).join(" · ")}</span>
      </header>
      {!!feed.error && <Failure error={feed.error} retry={onRestart} />}
      <Table
        columns={columnsWith(setOpen)}
        rows={lines}
        keyOf={({ position }) => position}
        empty={feed.state === "live" && NOTHING_YET}
      />
      {open && <EventDialog event={open} onClose={() => setOpen(undefined)} />}
    </Card>
  );
}
