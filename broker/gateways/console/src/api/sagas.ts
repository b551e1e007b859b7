import { change, withQuery } from "./http";
import type { Base64, Bytes, ErrorStatus, Time } from "./types";

export interface SagaFilter {
  application: string;
  key_prefix?: Base64;
  phase?: string;
  /** Only for ended sagas: "COMPLETED", "COMPENSATED" or "DROPPED". */
  ending?: string;
}

export interface EndedSaga extends Bytes<"key" | "correlation_id"> {
  ending: string;
  phase?: string;
  ended_at: Time;
  why?: ErrorStatus;
  undos?: number;
  /** The id of the message whose handling ended it. */
  message?: string;
  account?: string;
}

export interface SagaChange {
  action: "send" | "compensate" | "drop";
  keys_base64: Base64[];
  /** A saga in another phase is skipped. */
  phase?: string;
  method?: string;
  event?: unknown;
  reason?: string;
  /** The broker skips a repeat of a change with the same id. */
  request_id: string;
}

interface SagasChanged {
  affected: number;
  skipped: (Bytes<"key"> & { why: string })[];
}

export const changeSagas = (node: string, application: string, body: SagaChange) =>
  change<SagasChanged>(withQuery(`sagas/${encodeURIComponent(application)}`, { node }), body);
