import { brokerNow } from "../../text/time";
import type { Choice } from "../../ui/fields";

/** In minutes. */
export const PERIODS: Choice[] = [
  ["", "At any time"],
  ["5", "In the last 5 minutes"],
  ["60", "In the last hour"],
  ["1440", "In the last day"],
];

/** When such a period has begun, in Unix milliseconds. Zero for any time. */
export const startOf = (minutes?: string | null) =>
  Number(minutes) > 0 ? Math.round(brokerNow() - Number(minutes) * 60_000) : 0;
