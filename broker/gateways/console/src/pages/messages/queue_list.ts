import type { Application, Int64, Status } from "../../api/types";

/** An application's queue, or one that holds messages for another node. */
export interface Queue {
  name: string;
  messages: Int64;
  bytes: Int64;
  dead: Int64;
  unseen: Int64;
  /** Only applications have these. */
  delayed?: Int64;
  running?: Int64;
  paused?: boolean;
  instances?: number;
  limited_by?: string;
  runs?: Application["runs"];
  /** Only queues for other nodes have this. It is empty if there is no path. */
  next_node?: string;
}

export const queuesOf = ({ applications, transits }: Status): Queue[] => [
  ...applications.map((application) => ({ ...application, name: application.settings.name })),
  ...transits,
];
