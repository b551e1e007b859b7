import type { Bytes, Encoded, ErrorStatus, Time } from "./types";

export interface NewSchedule {
  name: string;
  /** It needs either `cron` or `every`. */
  cron?: string;
  zone?: string;
  every?: string;
  to: string;
  method?: string;
  /** The request as JSON, or without a method the text of a raw message. */
  payload?: string;
  key?: string;
  headers?: Record<string, string>;
  overlap: string;
  overlap_limit?: string;
  catch_up: string;
}

/** A run, or a series of `count` firings that made none. */
export interface ScheduleRun {
  state: "open" | "succeeded" | "failed" | "skipped" | "missed";
  due_at?: Time;
  id?: string;
  sent_at?: Time;
  ended_at?: Time;
  error?: ErrorStatus;
  manual?: boolean;
  count?: number;
}

export interface Schedule extends Omit<NewSchedule, "payload" | "key">, Encoded<"payload">, Bytes<"key"> {
  from: string;
  owner?: string;
  from_file: boolean;
  paused: boolean;
  /** Why it cannot fire now. */
  problem?: string;
  next: Time[];
  /** The newest first. */
  runs: ScheduleRun[];
  started: number;
  failed: number;
  skipped: number;
  missed: number;
}
