import { utf8Bytes } from "../text/bytes";
import { request, withQuery } from "./http";
import type { Catalogue, Encoded, ErrorStatus, Identity, Report, Trace } from "./types";

export type CallAnswer = Encoded<"reply"> & { id: string };

export const whoami = () => request<Identity>("whoami");

export const trace = (id: string) => request<Trace>(`trace/${encodeURIComponent(id)}`);

/** All that descends from one call, on every node. */
export const correlated = (id: string) =>
  request<{ messages: Report[]; more: boolean; unreachable: Trace["unreachable"] }>(
    `correlated/${encodeURIComponent(id)}`,
  );

export type Reply = Encoded<"reply"> & { failure?: ErrorStatus };

/** A queued call's kept result. Looking at it does not count as fetching it. */
export const peekReply = (id: string) => request<Reply>(`replies/${encodeURIComponent(id)}`);

/** For the call's own caller. */
export const fetchReply = (id: string) => request<Reply>(`results/${encodeURIComponent(id)}?wait=1s`);

export const listServices = async () =>
  (await request<{ applications: Catalogue[] }>("services")).applications;

export interface Call {
  /** The node that makes the call. Empty for the broker that serves the console. */
  node: string;
  address: string;
  method: string;
  /** It goes as it was typed, since parsing it here would round 64-bit numbers. */
  json: string;
  /** Headers without their prefix. Empty ones are left out. */
  options: Record<string, string>;
}

export function call({ node, address, method, json, options }: Call) {
  const set = Object.entries(options).filter(([, value]) => value);
  const headers = Object.fromEntries(set.map(([name, value]) => [`waybill-${name}`, utf8Bytes(value)]));
  return request<CallAnswer>(
    withQuery(`call/${encodeURIComponent(address)}/${method}`, { node }),
    json,
    headers,
  );
}

/** For an idempotency key or a request's id. crypto.randomUUID() would need HTTPS. */
export const randomKey = () =>
  `console-${Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) => part.toString(36)).join("")}`;

/** With an empty `node`, that of any node. */
export const catalogueOf = (all: Catalogue[] | undefined, application: string, node: string) =>
  all?.find(({ address }) =>
    node ? address === `${application}@${node}` : address.startsWith(`${application}@`),
  );
