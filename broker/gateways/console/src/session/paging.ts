// Pages of a listing that may hold millions. Only the page in view is in memory.
import { useCallback, useState } from "preact/hooks";
import type { Unanswered } from "../api/partitions";
import type { Base64 } from "../api/types";
import { LIVE_MS, useLoad, type Loaded } from "./loading";

export const PAGE_SIZE = 50;
// The broker does a bounded share of a search for each request. These bound it for each click.
const PATIENCE_MS = { withNothing: 15_000, withSomething: 3000 };

/** Asks for `wanted` items from the cursor on. It may give fewer, even none, or more. */
export type Listing<Item> = (
  cursor: Base64,
  wanted: number,
) => Promise<{ items: Item[]; cursor: Base64; unanswered?: Unanswered[] }>;

interface Start {
  cursor: Base64;
  /** Items after the cursor that earlier pages have shown. */
  skip: number;
}

interface Page<Item> {
  items: Item[];
  unanswered: Unanswered[];
  next?: Start;
}

export interface Pages<Item> extends Loaded<Page<Item>> {
  number: number;
  forward?: () => void;
  back?: () => void;
}

const FIRST: Start = { cursor: "", skip: 0 };

async function readPage<Item>(
  listing: Listing<Item>,
  start: Start,
  signal: AbortSignal,
): Promise<Page<Item>> {
  const items: Item[] = [];
  const unanswered: Unanswered[] = [];
  let { cursor, skip } = start;
  const began = performance.now();
  const isPatient = () =>
    performance.now() - began < PATIENCE_MS[items.length ? "withSomething" : "withNothing"];
  while (items.length < PAGE_SIZE && isPatient() && !signal.aborted) {
    const room = PAGE_SIZE - items.length;
    const stretch = await listing(cursor, skip + room);
    unanswered.push(...(stretch.unanswered ?? []));
    items.push(...stretch.items.slice(skip, skip + room));
    if (stretch.items.length > skip + room) return { items, unanswered, next: { cursor, skip: skip + room } };
    if (!stretch.cursor) return { items, unanswered };
    ({ cursor, skip } = { cursor: stretch.cursor, skip: 0 });
  }
  return { items, unanswered, next: { cursor, skip } };
}

const hasSomething = ({ items, next }: Page<unknown>) => items.length > 0 || !!next;

/**
 * Starts at the first page whenever `listing` is another function, so memoise it. A page holds still, so that no row
 * moves under the pointer, unless it `isLive`. An empty one fills by itself, unless the listing `isCostly`.
 */
export function usePages<Item>(
  listing: Listing<Item>,
  { isCostly = false, isLive = false } = {},
): Pages<Item> {
  const [visited, setVisited] = useState({ listing, starts: [FIRST] });
  const starts = visited.listing === listing ? visited.starts : [FIRST];
  const start = starts.at(-1) ?? FIRST;
  const loaded = useLoad<Page<Item>>(
    useCallback((signal) => readPage(listing, start, signal), [listing, start]),
    isCostly ? undefined : LIVE_MS,
    isLive ? undefined : hasSomething,
  );
  const next = loaded.value?.next;
  // Previous skips a page that was empty.
  const kept = loaded.value?.items.length ? starts : starts.slice(0, -1);
  return {
    ...loaded,
    number: starts.length,
    forward: next && (() => setVisited({ listing, starts: [...kept, next] })),
    back: starts.length > 1 ? () => setVisited({ listing, starts: starts.slice(0, -1) }) : undefined,
  };
}
