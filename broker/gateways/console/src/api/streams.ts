// The routes that answer with JSON lines.
import type { Bytes, Encoded, ErrorStatus, Time } from "./types";

export interface WatchedEvent extends Bytes<"key" | "correlation_id">, Encoded<"payload"> {
  id: string;
  topic: string;
  type?: string;
  source: string;
  node: string;
  accepted_at?: Time;
  headers?: Bytes<"name" | "value">[];
}

export interface Gap {
  node?: string;
  /** Absent if the number is unknown. */
  missed?: number;
  why: string;
}

export type WatchLine = WatchedEvent | { gap: Gap } | { error: ErrorStatus };

export type StoredReply = Encoded<"reply"> & { number: number };

export type ReplyLine = StoredReply | { end: { replies: number } } | { error: ErrorStatus };

export const watchPath = (pattern: string) => `watch/${encodeURIComponent(pattern)}`;

/** A peek does not count as reading, so it costs the caller no reply. */
export const repliesPath = (id: string, after: number) =>
  `streams/${encodeURIComponent(id)}?peek=true&after=${after}`;
