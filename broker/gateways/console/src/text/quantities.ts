import type { Int64, Time } from "../api/types";
import { brokerNow } from "./time";

type Amount = number | Int64;

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const TIME_UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
] as const;
const COMPACT = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const CLOCK_FIELDS = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" } as const;
const CLOCK = new Intl.DateTimeFormat(undefined, CLOCK_FIELDS);
const FINE_CLOCK = new Intl.DateTimeFormat(undefined, { ...CLOCK_FIELDS, fractionalSecondDigits: 3 });

export const count = (amount: Amount) => Number(amount).toLocaleString();

/** "1.2K". */
export const compact = (amount: Amount) => COMPACT.format(Number(amount));

/** "1 message", "2 messages". */
export const counted = (amount: Amount, noun: string) =>
  `${count(amount)} ${noun}${Number(amount) === 1 ? "" : "s"}`;

export const total = <Item>(items: Item[], amountOf: (item: Item) => Amount) =>
  items.reduce((sum, item) => sum + Number(amountOf(item)), 0);

export function size(amount: Amount) {
  const bytes = Number(amount);
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), SIZE_UNITS.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${SIZE_UNITS[power]}`;
}

/** Without rounding, as a limit needs it. */
export function exactSize(amount: Amount) {
  const bytes = Number(amount);
  const power = SIZE_UNITS.findLastIndex((_, each) => bytes % 1024 ** each === 0);
  return `${count(bytes / 1024 ** power)} ${SIZE_UNITS[power]}`;
}

/** Without rounding: "1 h 59 s". */
export function duration(amount: Amount) {
  let rest = Math.max(Math.round(Number(amount)), 0);
  if (rest < 1000) return `${rest} ms`;
  const parts = [];
  for (const [unit, ms] of TIME_UNITS) {
    if (rest >= ms) parts.push(`${Math.floor(rest / ms)} ${unit}`);
    rest %= ms;
  }
  if (rest) parts.push(`${rest / 1000} s`);
  return parts.join(" ");
}

/** In whole seconds, for a time that is still growing. */
export const elapsed = (ms: Amount) =>
  Number(ms) < 1000 ? "0 s" : duration(Number(ms) - (Number(ms) % 1000));

/** How long ago a time in Unix milliseconds was. Zero means "not set". */
export const age = (atMs: Amount) => (Number(atMs) ? elapsed(brokerNow() - Number(atMs)) : "");

export const BROWSER_ZONE = CLOCK.resolvedOptions().timeZone;

export const clock = (unixMs: number) => CLOCK.format(unixMs);

/** In the browser's zone, with the date unless it is today's. */
export function moment(time: Time | undefined, { fine = false } = {}) {
  const at = Date.parse(time ?? "");
  if (Number.isNaN(at)) return time ?? "";
  const ofDay = (fine ? FINE_CLOCK : CLOCK).format(at);
  return DAY.format(at) === DAY.format(brokerNow()) ? ofDay : `${DAY.format(at)}, ${ofDay}`;
}
