// What a node's status says about links: who declares them, who dials, and what they connect.
import type { Link, Status } from "../../api/types";
import { fromBase64, printable } from "../../text/bytes";

export const isFleet = (name: string) => name.endsWith("*");

export const matches = (pattern: string, node: string) =>
  isFleet(pattern) ? node.startsWith(pattern.slice(0, -1)) : pattern === node;

const known = (status: Status, node: string) => status.nodes.find(({ name }) => name === node);

export const isReachable = (status: Status, node: string) => !!known(status, node)?.reachable;

export const linkTo = (status: Status, node: string) => status.links.find((link) => link.node === node);

/** Where the node that gave the status would dial another. */
export const addressOf = (status: Status, node: string) =>
  status.declared_nodes.find(({ settings }) => settings.name === node && settings.address)?.settings
    .address ?? linkTo(status, node)?.address;

/** Of the entry that was added for a node or fleet. Empty if there is none. */
export const revisionOf = (status: Status, name: string) =>
  status.declared_nodes.find(({ settings, from_file }) => settings.name === name && !from_file)?.revision ??
  "";

export const isLinkInFile = ({ node, declared_nodes }: Status, other: string) =>
  declared_nodes.some(
    ({ settings: { name, links }, from_file }) =>
      from_file &&
      links.some(
        (link) =>
          (matches(name, node) && matches(link, other)) || (matches(name, other) && matches(link, node)),
      ),
  );

/** Whether the other end has said that it does not declare the link. */
export const isRefusedByOtherEnd = (link?: Link) =>
  !!link && !link.up && /has removed the link|declares no link/.test(fromBase64(link.last_error));

/** Empty for a link that is up. */
export function problemOf(status: Status, { node, up, address, last_error }: Link) {
  if (up) return "";
  const other = known(status, node);
  const farEnd = other?.ends.find((end) => end.node === status.node);
  if (other?.reachable && !farEnd) return `${node} does not declare this link.`;
  if (!address && farEnd?.dials === false)
    return "Neither end has an address for the other, so nobody dials.";
  const error = printable(fromBase64(last_error));
  return (
    error ||
    (address ? "It has not answered yet." : "It has not dialled in, and this node has no address for it.")
  );
}

/** The nodes that `from` leads to, the nearest first, by the steps that `mayPass` allows. */
function reachedFrom(status: Status, from: string, mayPass: (a: string, b: string, up: boolean) => boolean) {
  const nodes = new Map(status.nodes.map((node) => [node.name, node]));
  const order = new Set([from]);
  // A set's loop also visits what is added during it.
  for (const name of order) {
    const { links = [], ends = [] } = nodes.get(name) ?? {};
    const down = new Set(ends.filter(({ up }) => !up).map(({ node }) => node));
    for (const next of links) if (mayPass(name, next, !down.has(next))) order.add(next);
  }
  return order;
}

const byDistance = (status: Status) => [...reachedFrom(status, status.node, (_a, _b, up) => up)];

/** The two ends of a link, first the one that the status's node reaches first. */
export function nearAndFar(status: Status, [a, b]: [string, string]): [string, string] {
  return byDistance(status).find((name) => name === a || name === b) === b ? [b, a] : [a, b];
}

/** The nodes that the status's node reaches only over this link. */
export function cutOffWithout(status: Status, ends: [string, string]) {
  const left = reachedFrom(status, status.node, (a, b, up) => up && !(ends.includes(a) && ends.includes(b)));
  return byDistance(status).filter((name) => !left.has(name) && isReachable(status, name));
}

/** The node `at` takes `leaf` for a leaf, though that is its only way to the nodes `beyond`. */
export interface LeafProblem {
  at: string;
  leaf: string;
  beyond: string[];
}

export function leafProblems(status: Status): LeafProblem[] {
  const neighbours = new Map(status.nodes.map(({ name, ends }) => [name, ends.map(({ node }) => node)]));
  return status.nodes.flatMap(({ name: at, ends }) =>
    ends.flatMap(({ node: leaf, leaf: isLeaf }) => {
      const others = isLeaf ? (neighbours.get(leaf) ?? []).filter((name) => name !== at) : [];
      if (others.length === 0) return [];
      const otherwise = reachedFrom(status, at, (_, next) => next !== leaf);
      const beyond = others.filter((name) => !otherwise.has(name));
      return beyond.length ? [{ at, leaf, beyond }] : [];
    }),
  );
}

export interface Fleet {
  name: string;
  links: string[];
  fromFile: boolean;
}

/** A fleet has an entry of its own, or is only named in another node's links. */
export function fleetsOf({ declared_nodes }: Status): Fleet[] {
  const fleets = new Map<string, Fleet>();
  const note = (name: string, links: string[], fromFile: boolean) => {
    const before = fleets.get(name);
    const all = [...new Set([...(before?.links ?? []), ...links])];
    if (isFleet(name)) fleets.set(name, { name, links: all, fromFile: fromFile || !!before?.fromFile });
  };
  for (const { settings, from_file } of declared_nodes) {
    note(settings.name, settings.links, from_file);
    for (const link of settings.links) note(link, [settings.name], from_file);
  }
  return [...fleets.values()];
}
