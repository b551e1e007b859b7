// Follows a stream of JSON lines across lost connections, and keeps only its latest lines.
import { useEffect, useState } from "preact/hooks";
import { isOutage, requestLines } from "../api/http";
import { LIVE_MS } from "./loading";

export const MAX_LINES = 500;
const MAX_CHARACTERS = 8_000_000;
const RENDER_EVERY_MS = 250;

/** Serves one stream, so it may keep state. */
export interface Source<Line> {
  /** Asked for each connection. */
  path: () => string;
  /** Sees each line first. Returns true if no more will follow. If it throws, the connection ends with that error. */
  take: (line: Line) => boolean;
  /** A line that stands for a break in the stream. */
  interruption?: (why: string) => Line;
}

export interface Kept<Line> {
  /** Counts from 1, and includes the lines that are no longer kept. */
  position: number;
  line: Line;
  characters: number;
}

export interface Feed<Line> {
  /** The newest first. */
  lines: Kept<Line>[];
  state: "connecting" | "live" | "ended";
  /** Why it has ended, if not by its last line. */
  error?: unknown;
}

class FeedReader<Line> {
  private kept: Kept<Line>[] = [];
  private characters = 0;
  private position = 0;
  private state: Feed<Line>["state"] = "connecting";
  private error: unknown;
  private snapshot?: Feed<Line>;

  constructor(private readonly source: Source<Line>) {}

  /** The same object until something changes. */
  read(): Feed<Line> {
    return (this.snapshot ??= { lines: this.kept.toReversed(), state: this.state, error: this.error });
  }

  async follow(signal: AbortSignal) {
    while (this.state !== "ended" && !signal.aborted) {
      const connection = new AbortController();
      signal.addEventListener("abort", () => connection.abort(), { signal: connection.signal });
      try {
        await this.receive(connection.signal);
      } catch (error) {
        if (signal.aborted) return;
        if (isOutage(error)) this.interrupt("the connection to the broker was lost");
        else this.enter("ended", error);
      }
      connection.abort();
      await new Promise((resolve) => setTimeout(resolve, LIVE_MS));
    }
  }

  interrupt(why: string) {
    if (this.state !== "live") return;
    const line = this.source.interruption?.(why);
    if (line) this.keep(line, 0);
    this.enter("connecting");
  }

  private async receive(signal: AbortSignal) {
    for await (const texts of requestLines(this.source.path(), signal)) {
      this.enter("live");
      for (const text of texts) {
        const line: Line = JSON.parse(text);
        const isLast = this.source.take(line);
        this.keep(line, text.length);
        if (isLast) return this.enter("ended");
      }
    }
  }

  private keep(line: Line, characters: number) {
    this.kept.push({ position: ++this.position, line, characters });
    this.characters += characters;
    while (this.kept.length > MAX_LINES || (this.characters > MAX_CHARACTERS && this.kept.length > 1))
      this.characters -= this.kept.shift()?.characters ?? 0;
  }

  private enter(state: Feed<Line>["state"], error?: unknown) {
    this.state = state;
    this.error = error;
    this.snapshot = undefined;
  }
}

/**
 * A browser opens six connections to a broker for all its tabs together, and a stream holds one. So a hidden tab gives
 * its stream up when another tab begins one, until it is shown again.
 */
function useMayConnect() {
  const [mayConnect, setMayConnect] = useState(true);
  useEffect(() => {
    const tabs = new BroadcastChannel("waybill.streams");
    const onShown = () => !document.hidden && setMayConnect(true);
    tabs.onmessage = () => document.hidden && setMayConnect(false);
    if (mayConnect) tabs.postMessage("begun");
    document.addEventListener("visibilitychange", onShown);
    return () => {
      tabs.close();
      document.removeEventListener("visibilitychange", onShown);
    };
  }, [mayConnect]);
  return mayConnect;
}

/** Follows the first `source` that it is given, for as long as the component lives. */
export function useFeed<Line>(source: Source<Line>): Feed<Line> {
  const [reader] = useState(() => new FeedReader(source));
  const [feed, setFeed] = useState(() => reader.read());
  const mayConnect = useMayConnect();
  useEffect(() => {
    if (!mayConnect) return reader.interrupt("this tab was hidden, and another one followed a stream");
    const following = new AbortController();
    void reader.follow(following.signal);
    const timer = setInterval(() => setFeed(reader.read()), RENDER_EVERY_MS);
    return () => {
      following.abort();
      clearInterval(timer);
    };
  }, [reader, mayConnect]);
  return feed;
}
