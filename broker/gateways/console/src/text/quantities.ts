import type { Int64, Time } from "../api/types";

type Amount = number | Int64;

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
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

export function duration(amount: Amount) {
  const ms = Math.max(Number(amount), 0);
  if (ms < 1000) return `${Math.round(ms)} ms`;
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  const pair = (large: string, rest: number, unit: string) => (rest ? `${large} ${rest} ${unit}` : large);
  if (seconds < 10) return `${Number((ms / 1000).toFixed(1))} s`;
  if (minutes < 1) return `${seconds} s`;
  if (hours < 1) return pair(`${minutes} min`, seconds % 60, "s");
  if (hours < 24) return pair(`${hours} h`, minutes % 60, "min");
  return pair(`${Math.floor(hours / 24)} d`, hours % 24, "h");
}

/** How long ago a time in Unix milliseconds was. Zero means "not set". */
export const age = (atMs: Amount) => (Number(atMs) ? duration(Date.now() - Number(atMs)) : "");

export const clock = (unixMs: number) => CLOCK.format(unixMs);

/** In the browser's zone, with the date unless it is today's. */
export function moment(time: Time | undefined, { fine = false } = {}) {
  const at = Date.parse(time ?? "");
  if (Number.isNaN(at)) return time ?? "";
  const ofDay = (fine ? FINE_CLOCK : CLOCK).format(at);
  return DAY.format(at) === DAY.format() ? ofDay : `${DAY.format(at)}, ${ofDay}`;
}
