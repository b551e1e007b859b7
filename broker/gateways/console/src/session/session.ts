import { createContext, type Context } from "preact";
import { useContext } from "preact/hooks";
import type { Admin } from "../api/admin";
import { partitionedOf } from "../api/partitions";
import type { Identity, Status } from "../api/types";
import type { Sample } from "./samples";

/** The node in view, as it last described itself. */
export interface NodeView {
  admin: Admin;
  status: Status;
  samples: Sample[];
  /** Fetches the status now, to show a change at once. */
  refresh: () => void;
}

export const IdentityContext = createContext<Identity | undefined>(undefined);
export const NodeContext = createContext<NodeView | undefined>(undefined);

function useProvided<Value>(context: Context<Value | undefined>) {
  const value = useContext(context);
  if (!value) throw new Error("a component is outside the provider that it needs");
  return value;
}

export const useIdentity = () => useProvided(IdentityContext);
export const useNode = () => useProvided(NodeContext);

/** Gives the node that has an application's runs and state. It is empty for a partitioned one that is in view as a whole. */
export function useHostOf() {
  const { admin, status } = useNode();
  return (application: string) => (partitionedOf(status, application) ? admin.node : status.node);
}

/** Only decides what to offer. The broker checks every request. */
export const useMayChange = () => useIdentity().role === "admin";

/** A node of release 0.1 has no revisions, and ignores the conditions of a change. */
export const isRelease01 = (status: Status) => !Number(status.now_ms);
