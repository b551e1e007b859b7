import { request } from "./http";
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

type Selection = PageRequest & { id?: string; delayed?: boolean; reason?: string };

/** The cases of waybill.admin.Request that the console uses. */
interface Requests {
  add_application: ApplicationSettings;
  remove_application: { name: string };
  pause: { application: string; paused: boolean };
  peek: Selection;
  purge: Selection;
  list_dead: Selection;
  retry_dead: Selection;
  drop_dead: Selection;
  cancel_copy: { application: string; id: string };
  find: PageRequest & { key?: Base64; idempotency_key?: Base64; accepted_since_ms?: number };
  add_node: { name: string; address: string };
  remove_node: string;
  link: { from: string; to: string; remove?: boolean };
  add_route: RouteSettings;
  remove_route: string;
  list_routes: Record<string, never>;
  explain: { destination: string; source: string; method: string; key: Base64; rule: Delivery };
  list_states: PageRequest & { key?: Base64 };
  drop_state: { application: string; key: Base64 };
}

interface Response {
  affected: Int64;
  cursor: Base64;
  messages: Report[];
  routes: Route[];
  states: KeyState[];
  explanation?: Explanation;
}

export interface Progress {
  signal: AbortSignal;
  report: (text: string) => void;
}

/** The admin API of one node. The empty name means the broker that serves the console. */
export class Admin {
  constructor(readonly node: string) {}

  status() {
    return request<Status>(this.node ? `status?node=${encodeURIComponent(this.node)}` : "status");
  }

  ask<Kind extends keyof Requests>(kind: Kind, body: Requests[Kind]) {
    return request<Response>("admin", JSON.stringify({ [kind]: body, node: this.node }));
  }

  /** Repeats a request until it has walked the whole queue or is aborted. Counts the messages that it affected. */
  async applyToAll(kind: "purge" | "retry_dead" | "drop_dead", selection: Selection, progress: Progress) {
    let affected = 0;
    let cursor = "";
    do {
      const response = await this.ask(kind, { ...selection, cursor });
      affected += Number(response.affected);
      cursor = response.cursor;
      progress.report(`${affected.toLocaleString()} so far. Closing stops it.`);
    } while (cursor && !progress.signal.aborted);
    return affected;
  }
}
