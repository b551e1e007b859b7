// The JSON of the HTTP API, as docs/http.md and admin.proto describe it.
import type { Partitioned } from "./partitions";

/** A 64-bit integer, which protobuf's JSON writes as a string. */
export type Int64 = string;
export type Base64 = string;
/** RFC 3339. */
export type Time = string;

export interface ErrorStatus {
  code: string;
  message: string;
}

export interface Identity {
  account: string;
  role: "admin" | "reader" | "application";
  has_accounts: boolean;
  node: string;
}

export interface ApplicationSettings {
  name: string;
  retry?: { attempts: Int64; first_ms: Int64; max_ms: Int64 };
  handler_timeout_ms: Int64;
  max_messages: Int64;
  max_bytes: Int64;
  hold_key_on_dead_letter: boolean;
  faults: string;
  subscribe: string[];
  endpoints: string[];
  endpoint_options?: { headers?: { name: string }[] };
  services: string[];
  callers: string[];
  nodes: string[];
}

/** What has become of one method's queued or direct calls, since the broker started. */
export interface MethodStats {
  /** Empty for raw messages. */
  method: string;
  direct: boolean;
  outcomes: { code: string; count: Int64 }[];
  waited?: { count: Int64; total_us: Int64 };
  handled?: { count: Int64; total_us: Int64 };
}

export interface Application {
  settings: ApplicationSettings;
  origin: "FIRST_USE" | "FILE" | "ADDED";
  paused: boolean;
  instances: number;
  messages: Int64;
  bytes: Int64;
  running: Int64;
  delayed: Int64;
  dead: Int64;
  /** Of the dead letters, the failed calls whose result nobody has fetched. */
  unseen: Int64;
  handled: Int64;
  oldest_at_ms: Int64;
  accepted: Int64;
  retried: Int64;
  direct_calls: Int64;
  /** Those that have messages or dead letters in the queue. */
  tenants: Int64;
  /** The limit or back-off that holds messages back now. */
  limited_by: string;
  /** Deliveries that were answered with a request to slow down. */
  throttled: Int64;
  /** Only if it has ever had a workflow. All but `open` and `held` count from the broker's start. */
  runs?: Record<"open" | "held" | "started" | "completed" | "failed" | "cancelled", Int64>;
  open_streams: Int64;
  stream_requests: Int64;
  stream_replies: Int64;
  /** Events that were dropped because the queue was full. */
  dropped: Int64;
  services: { name: string; version: string }[];
  subscriptions: { pattern: string; method: string }[];
  warnings: string[];
  revision: string;
  /** Only if the request asks for them. */
  method_stats: MethodStats[];
  endpoint_problems: { url: string; error: Base64; since_at_ms: Int64 }[];
  connected: { description: Base64; since_at_ms: Int64; running: Int64; schema_version: number }[];
}

export interface Link {
  node: string;
  address: string;
  up: boolean;
  messages: Int64;
  bytes: Int64;
  last_error: Base64;
}

/** One node's side of a link. A node of release 0.1 tells neither `leaf` nor `dials`. */
export interface LinkEnd {
  node: string;
  up: boolean;
  leaf?: boolean;
  dials?: boolean;
}

export interface DeclaredNode {
  settings: { name: string; address: string; links: string[]; leaf?: boolean };
  from_file: boolean;
  revision: string;
}

export interface KnownNode {
  name: string;
  reachable: boolean;
  next_node: string;
  links: string[];
  applications: string[];
  ends: LinkEnd[];
}

export interface Transit {
  name: string;
  next_node: string;
  messages: Int64;
  bytes: Int64;
  dead: Int64;
  /** Of the dead letters, the failed calls whose result nobody has fetched. */
  unseen: Int64;
}

export interface Status {
  node: string;
  version: string;
  uptime_ms: Int64;
  connections: number;
  disk: "OPEN" | "SENDS_REFUSED" | "DRAINING_ONLY";
  disk_free_bytes?: Int64;
  applications: Application[];
  links: Link[];
  nodes: KnownNode[];
  transits: Transit[];
  alarms: string[];
  /** A node of release 0.1 has none. */
  drops?: Drops;
  result_bytes: Int64;
  reply_stream_bytes: Int64;
  /** Handlers that wait for room to store more replies. */
  waiting_reply_streams: number;
  /** The broker's clock. Zero for release 0.1. */
  now_ms: Int64;
  declared_nodes: DeclaredNode[];
  /** They dial this node, which declares no link to them. */
  refused_nodes: string[];
  links_use_tls: boolean;
  schedules?: Record<"schedules" | "blocked" | "failing", Int64>;
  /** Only for a store in PostgreSQL. */
  replication?: Replication;
  partitioned: Partitioned[];
}

export interface Replication {
  active_broker: string;
  primary: string;
  replicated: boolean;
  replicas: { name: string; synchronous?: boolean; lag_bytes?: Int64 }[];
  machines: { name: string; disk_free_bytes?: Int64; certificate_expires_at_ms: Int64 }[];
}

/** What the broker has dropped as its settings ask, since it started. */
export type Drops = Record<
  | "unsubscribed_events"
  | "overflow_events"
  | "fetched_results"
  | "replies"
  | "unfetched_results"
  | "unread_reply_streams"
  | "watched_events",
  Int64
>;

/** Bytes that are text come as NAME, and others as NAME_base64. */
export type Bytes<Name extends string> = Partial<Record<Name | `${Name}_base64`, string>>;

/** A value that the broker could decode comes as NAME, and others in one of the three other forms. */
export type Encoded<Name extends string> = Partial<
  Record<Name, unknown> &
    Record<`${Name}_text` | `${Name}_base64`, string> &
    Record<`${Name}_hidden_bytes`, number>
>;

export type MessageState =
  | "queued"
  | "no_instance"
  | "paused"
  | "behind_key"
  | "retrying"
  | "delayed"
  | "running"
  | "dead"
  | "link_down"
  | "no_path"
  | "in_transit"
  | "handled"
  | "failed"
  | "cancelled"
  | "purged"
  | "dropped"
  | "forwarded"
  | "unknown";

export interface Report
  extends Bytes<"key" | "idempotency_key" | "correlation_id" | "tenant">, Encoded<"payload"> {
  id: string;
  state: MessageState;
  summary: string;
  reason?: string;
  /** What holds a waiting message up, where the state alone does not say. */
  waiting_for?: string;
  holds_key?: boolean;
  application: string;
  node: string;
  next_node?: string;
  attempts: number;
  source: string;
  destination: string;
  delivery: string;
  method?: string;
  topic?: string;
  priority?: string;
  /** For a debounced message: the id of its successor. */
  replaced_by?: string;
  parent?: string;
  headers?: Bytes<"name" | "value">[];
  trail?: { node: string; arrived_at?: Time; departed_at?: Time }[];
  accepted_at?: Time;
  due_at?: Time;
  expires_at?: Time;
  ended_at?: Time;
  until?: Time;
  edited_at?: Time;
  edited_by?: string;
  last_error?: ErrorStatus;
  /** For a call whose replies are stored. */
  stored_replies?: number;
}

export interface Trace extends Report {
  reports: Report[];
  unreachable: { node: string; why: string }[];
}

export interface KeyState extends Bytes<"key">, Encoded<"state" | "data"> {
  type: string;
  phase?: string;
  data_type?: string;
}

export type Delivery = "PERSISTENT" | "TRANSIENT" | "DIRECT";

export interface RouteFilter {
  to_node?: string;
  to_application?: string;
  from_node?: string;
  from_application?: string;
  delivery?: Delivery;
  method?: string;
}

export interface RouteSettings {
  name: string;
  nodes: string[];
  match: RouteFilter[];
  distribution: "SEQUENTIAL" | "RANDOM" | "ALL";
  to: { address: string; weight: number }[];
}

export interface Route {
  settings: RouteSettings;
  from_file: boolean;
  revision: string;
}

export interface Explanation {
  route: string;
  destinations: {
    address: string;
    weight: number;
    eligible: boolean;
    reachable: boolean;
    path: string[];
    refusal?: { message: Base64 };
  }[];
}

export interface Method {
  name: string;
  comment: string;
  request: string;
  response: string;
  delivery: string;
  one_way: boolean;
  streaming: boolean;
  client_streaming?: boolean;
  workflow?: boolean;
  signal?: boolean;
}

export interface Service {
  name: string;
  version: string;
  comment: string;
  methods: Method[];
}

export interface TypeField {
  name: string;
  type: string;
  type_name?: string;
  comment: string;
  key?: boolean;
  sensitive?: boolean;
  optional?: boolean;
  repeated?: boolean;
  map_key?: string;
  oneof?: string;
}

/** An application's services, with the types that they use. */
export interface Catalogue {
  address: string;
  services: Service[];
  types: Record<string, { comment: string; fields: TypeField[] }>;
  enums: Record<string, string[]>;
}

/** Every instance hosts this, so lists of services leave it out. */
export const BUILT_IN_SERVICE = "waybill.Instance";
