import { change, withQuery } from "./http";
import type { Report, Time } from "./types";

/** Every condition that is set must hold. */
export interface DeadFilter {
  application?: string;
  group?: string;
  reason?: string;
  method?: string;
  error?: string;
  since_ms?: number;
  until_ms?: number;
}

/** The dead letters of one queue that have the same method, reason and kind of error. */
export interface DeadGroup {
  /** Empty for the group that gathers the errors beyond the broker's limit of groups. */
  id: string;
  application: string;
  method?: string;
  reason: string;
  error?: string;
  count: number;
  first_at?: Time;
  last_at?: Time;
  until_ms: number;
}

/** `patch` is a JSON merge patch of the payload. */
export const editDeadLetter = ({ id, node, application }: Report, patch: object) =>
  change<Report & { changed: boolean }>(
    withQuery(`dead/edit/${encodeURIComponent(id)}`, { node, application }),
    patch,
  );
