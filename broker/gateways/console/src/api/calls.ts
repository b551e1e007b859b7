import { utf8Bytes } from "../text/bytes";
import { request } from "./http";
import type { Catalogue, Encoded, Identity, Trace } from "./types";

export type CallAnswer = Encoded<"reply"> & { id: string };

export const whoami = () => request<Identity>("whoami");

export const trace = (id: string) => request<Trace>(`trace/${encodeURIComponent(id)}`);

export const listServices = async () =>
  (await request<{ applications: Catalogue[] }>("services")).applications;

/**
 * `json` goes as it was typed, since parsing it here would round 64-bit numbers.
 * `options` are headers without their prefix; empty ones are left out.
 */
export function call(address: string, method: string, json: string, options: Record<string, string>) {
  const set = Object.entries(options).filter(([, value]) => value);
  const headers = Object.fromEntries(set.map(([name, value]) => [`waybill-${name}`, utf8Bytes(value)]));
  return request<CallAnswer>(`call/${encodeURIComponent(address)}/${method}`, json, headers);
}
