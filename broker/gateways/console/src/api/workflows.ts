import { bytesOf } from "../text/bytes";
import { change, request, withQuery } from "./http";
import type { Unanswered } from "./partitions";
import type { Base64, Bytes, Encoded, ErrorStatus, Time } from "./types";

export type RunState = "running" | "held" | "completed" | "failed" | "cancelled" | "terminated" | "restarted";

/** An application on one node, or with an empty `node` a partitioned one on all of its nodes. */
export interface WorkflowHost {
  application: string;
  node: string;
}

export interface Run extends WorkflowHost, Bytes<"key" | "correlation_id" | "status" | "waiting_for"> {
  method: string;
  /** Tells the runs of one key apart. A restart changes it. */
  run: string;
  /** The call that started it. A restart keeps it. */
  id: string;
  state: RunState;
  caller: string;
  started_at: Time;
  updated_at: Time;
  entries: number;
  bytes: number;
  error?: ErrorStatus;
  cancel_requested: boolean;
  waiting_inputs: number;
  restarts: number;
}

export interface JournalEntry extends Bytes<"name">, Encoded<"payload"> {
  number: number;
  kind: string;
  summary: string;
  at?: Time;
  /** For "result" and "cancel_step": the number of the entry that opened the step. */
  step?: number;
  address?: string;
  method?: string;
  message?: string;
  due_at?: Time;
  error?: ErrorStatus;
  attempts?: number;
  account?: string;
}

export interface RunWithJournal extends Run {
  journal: JournalEntry[];
  /** Only the first few. */
  open_steps: (JournalEntry & { why?: string })[];
  /** What keeps its application from taking turns. */
  obstacles: string[];
}

/** Without `run`, it means the key's latest run. */
export interface RunName extends WorkflowHost {
  key: Base64;
  method: string;
  run: string;
}

export interface RunFilter extends WorkflowHost {
  state: string;
  method: string;
  prefix: string;
}

export interface RunChange {
  action: "signal" | "cancel" | "resume" | "terminate";
  signal?: string;
  payload?: unknown;
  reason?: string;
  /** The broker skips a repeat of a signal with the same id. */
  request_id?: string;
}

interface RunsChanged {
  affected: number;
  skipped: { why: string }[];
}

interface RunPage {
  runs: Run[];
  cursor: string;
  unanswered?: Unanswered[];
}

export const isOpen = ({ state }: Run) => state === "running" || state === "held";

function pathOf(route: string, { application, node }: WorkflowHost, parameters: Record<string, string> = {}) {
  return withQuery(`workflows/${route}/${encodeURIComponent(application)}`, { node, ...parameters });
}

/** A key may hold any bytes, which encodeURIComponent() cannot take. */
const keyParameter = (key: Base64) =>
  `&key=${Array.from(atob(key), (byte) => `%${byte.charCodeAt(0).toString(16).padStart(2, "0")}`).join("")}`;

export function listRuns(
  { state, method, prefix, ...host }: RunFilter,
  cursor: string,
  limit: number,
  { partial = false } = {},
) {
  const page = { cursor, limit: String(limit), partial: partial ? "true" : "" };
  return request<RunPage>(pathOf("list", host, { state, method, prefix, ...page }));
}

/** The newest first. */
export const runsOfKey = async (host: WorkflowHost, key: Base64) =>
  (await request<RunPage>(pathOf("list", host) + keyParameter(key))).runs;

export const runStatus = ({ key, method, run, ...host }: RunName) =>
  request<Run>(pathOf("status", host, { method, run }) + keyParameter(key));

export function showRun({ key, method, run, ...host }: RunName, first: number, limit: number) {
  const page = { first: String(first), limit: String(limit) };
  return request<RunWithJournal>(pathOf("show", host, { method, run, ...page }) + keyParameter(key));
}

export const nameOf = (run: Run): RunName => ({
  application: run.application,
  node: run.node,
  key: bytesOf(run, "key"),
  method: run.method,
  run: run.run,
});

async function changeExactly({ key, method, run, ...host }: RunName, what: RunChange) {
  const body = { ...what, keys_base64: [key], method, run };
  const { affected, skipped } = await change<RunsChanged>(pathOf("change", host), body);
  return affected ? undefined : (skipped[0]?.why ?? "it has ended");
}

/**
 * Changes the run that the user has seen, or what it has restarted as, and never a later run of its key. Returns why
 * the broker has skipped it, if it has.
 */
export async function changeRun(seen: Run, what: RunChange) {
  const why = await changeExactly(nameOf(seen), what);
  if (!why) return undefined;
  const latest = await runStatus({ ...nameOf(seen), run: "" }).catch(() => undefined);
  const hasRestarted = latest?.id === seen.id && latest.run !== seen.run;
  return hasRestarted ? changeExactly(nameOf(latest), what) : why;
}

export const resumeHeldRuns = (host: WorkflowHost) =>
  change<RunsChanged>(pathOf("change", host), { action: "resume", state: "held" });
