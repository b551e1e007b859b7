import type { Application, Int64, Status } from "./types";

/** One node's part in a partitioned application. */
export interface Share {
  node: string;
  owned: number;
  moving: number;
  paused: number;
  lost: number;
  /** Queued calls that wait for a move or for the first map. */
  held: Int64;
  /** Its counts, unless there is an `error`. */
  application?: Pick<Application, "paused" | "instances" | "messages" | "dead" | "handled">;
  error: string;
}

export interface Partitioned {
  application: string;
  /** Zero until there is a map. */
  partitions: number;
  waiting_for: string;
  shares: Share[];
}

export interface Partition {
  owner: string;
  epoch: Int64;
  moving_to: string;
  lost: boolean;
}

export interface PartitionMap {
  partitions: Partition[];
  waiting_for: string;
  leaving: { node: string; waiting_for: string }[];
}

/** A node whose part a list lacks. */
export interface Unanswered {
  node: string;
  application: string;
  error: string;
}

export const partitionedOf = ({ partitioned }: Status, name: string) =>
  partitioned.find(({ application }) => application === name);

export const isIncomplete = ({ shares }: Partitioned) => shares.some(({ error }) => error);
