import type { DeadFilter, DeadGroup } from "./dead_letters";
import { change, Concerns, request, withQuery } from "./http";
import type { PartitionMap, Unanswered } from "./partitions";
import type { EndedSaga, SagaFilter } from "./sagas";
import type { NewSchedule, Schedule } from "./schedules";
import type {
  ApplicationSettings,
  Base64,
  Delivery,
  Explanation,
  Int64,
  KeyState,
  Report,
  Route,
  RouteSettings,
  Status,
} from "./types";

interface PageRequest {
  application?: string;
  limit?: number;
  cursor?: Base64;
}

type Selection = PageRequest & DeadFilter & { id?: string; delayed?: boolean };

/** The cases of waybill.admin.Request that the console uses to look. */
interface Questions {
  peek: Selection;
  list_dead: Selection;
  summarize_dead: DeadFilter;
  find: PageRequest & { key?: Base64; idempotency_key?: Base64; accepted_since_ms?: number };
  list_schedules: PageRequest & { name?: string; next_count?: number };
  list_routes: Record<string, never>;
  explain: { destination: string; source: string; method: string; key: Base64; rule: Delivery };
  list_states: PageRequest & SagaFilter;
  list_ended_sagas: PageRequest & SagaFilter;
  list_partitions: string;
}

/** And those that change something. */
interface Changes {
  add_application: ApplicationSettings;
  remove_application: { name: string };
  pause: { application: string; paused: boolean };
  purge: Selection;
  retry_dead: Selection;
  drop_dead: Selection;
  cancel_copy: { application: string; id: string };
  add_node: { name: string; address?: string; leaf?: boolean };
  remove_node: string;
  link: { from: string; to: string; remove?: boolean };
  add_route: RouteSettings;
  remove_route: string;
  add_schedule: NewSchedule;
  change_schedule: { name: string; action: "pause" | "resume" | "remove" | "run" };
  drop_state: { application: string; key: Base64 };
  move_partition: { application: string; partition: number; node: string };
  balance_partitions: string;
}

interface Response {
  affected: Int64;
  cursor: Base64;
  messages: Report[];
  routes: Route[];
  states: KeyState[];
  ended_sagas?: EndedSaga[];
  groups?: DeadGroup[];
  explanation?: Explanation;
  schedules?: Schedule[];
  concerns: string[];
  partition_map?: PartitionMap;
  unanswered: Unanswered[];
}

interface Conditions {
  /** The revision that the user has seen, or "" for something new. The broker refuses if it has another. */
  if_revision?: string;
  stop_at_concerns?: boolean;
}

export interface Progress {
  signal: AbortSignal;
  report: (text: string) => void;
}

/** The admin API of one node. The empty name means the broker that serves the console. */
export class Admin {
  constructor(readonly node: string) {}

  status({ withMethods = false } = {}) {
    return request<Status>(withQuery("status", { node: this.node, methods: withMethods ? "true" : "" }));
  }

  ask<Kind extends keyof Questions>(kind: Kind, body: Questions[Kind]) {
    return request<Response>("admin", JSON.stringify({ [kind]: body, node: this.node }));
  }

  /** As ask(), but it goes past a node of a partitioned application that does not answer, and names that. */
  list<Kind extends keyof Questions>(kind: Kind, body: Questions[Kind]) {
    return request<Response>("admin", JSON.stringify({ [kind]: body, node: this.node, allow_partial: true }));
  }

  /** Throws Concerns if the broker has stopped at any. */
  async change<Kind extends keyof Changes>(kind: Kind, body: Changes[Kind], conditions: Conditions = {}) {
    const response = await change<Response>("admin", { [kind]: body, node: this.node, ...conditions });
    if (conditions.stop_at_concerns && response.concerns.length) throw new Concerns(response.concerns);
    return response;
  }

  /** Repeats a request until it has walked the whole queue or is aborted. Counts the messages that it affected. */
  async applyToAll(kind: "purge" | "retry_dead" | "drop_dead", selection: Selection, progress: Progress) {
    let affected = 0;
    let cursor = "";
    do {
      const response = await this.change(kind, { ...selection, cursor });
      affected += Number(response.affected);
      cursor = response.cursor;
      progress.report(`${affected.toLocaleString()} so far. Closing stops it.`);
    } while (cursor && !progress.signal.aborted);
    return affected;
  }
}
