// What one node knows of the network, as a graph.
import { forceCollide, forceLink, forceManyBody, forceSimulation, forceX, forceY } from "d3-force";
import type { KnownNode, Link, Status } from "../../api/types";

const MOST_DRAWN = 60;
const MOST_UNTANGLED = 12;
const TRIALS = 8;

export interface Edge {
  from: string;
  to: string;
  /** Only for the links of the node in view. */
  link?: Link;
  /** Unknown between two nodes that are both out of reach. */
  up?: boolean;
}

/** From 0 to 1 in each direction. */
export interface Position {
  x: number;
  y: number;
}

/** The nodes to draw: this one, then the neighbours in trouble, the other neighbours, and the rest. */
export function nodesToDraw(status: Status): KnownNode[] {
  const ranks = new Map(status.links.map(({ node, up }) => [node, up ? 2 : 1])).set(status.node, 0);
  const rank = ({ name }: KnownNode) => ranks.get(name) ?? 3;
  const drawn = new Set(status.nodes.toSorted((a, b) => rank(a) - rank(b)).slice(0, MOST_DRAWN));
  return status.nodes.filter((node) => drawn.has(node));
}

/** As the ends that can be reached tell it. What the others last said may be old. */
function isUpBetween(a: KnownNode, b: KnownNode) {
  if (a.reachable !== b.reachable) return false;
  const ends = [a.ends.find(({ node }) => node === b.name), b.ends.find(({ node }) => node === a.name)];
  return a.reachable && ends.every(Boolean) ? ends.every((end) => end?.up) : undefined;
}

export function edgesOf(status: Status, nodes: KnownNode[]): Edge[] {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const links = new Map(status.links.map((link) => [link.node, link]));
  const edges = new Map<string, Edge>();
  for (const node of nodes) {
    for (const other of node.links.flatMap((name) => byName.get(name) ?? [])) {
      const [from, to] = node.name < other.name ? [node.name, other.name] : [other.name, node.name];
      const link = from === status.node ? links.get(to) : to === status.node ? links.get(from) : undefined;
      const up = link?.up ?? isUpBetween(node, other);
      edges.set(`${from} ${to}`, { from, to, link, up });
    }
  }
  return [...edges.values()];
}

function spread(values: number[], leastSpan: number) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  return (value: number) => 0.5 + (value - (least + most) / 2) / Math.max(most - least, leastSpan);
}

type Pair = [string, string];
type Point = Position & { name: string };

function simulateForces(names: string[], pairs: Pair[], trial: number): Point[] {
  // Each trial starts from a spiral with another twist.
  const points = names.map((name, index) => {
    const [radius, angle] = [20 * Math.sqrt(index + 1), index * (1 + trial * 0.45)];
    return { name, x: radius * Math.cos(angle), y: radius * Math.sin(angle) };
  });
  const springs = forceLink<Point, { source: string; target: string }>(
    pairs.map(([source, target]) => ({ source, target })),
  );
  forceSimulation(points)
    .force("links", springs.id(({ name }) => name).distance(110))
    .force("apart", forceManyBody().strength(-700))
    .force("clear", forceCollide(40))
    .force("x", forceX().strength(0.04))
    // The stronger pull flattens the graph, to suit a wide frame.
    .force("y", forceY().strength(0.1))
    .stop()
    .tick(300);
  return points;
}

function crossings(points: Point[], pairs: Pair[]) {
  const lines = pairs.map((pair) => points.filter(({ name }) => pair.includes(name)) as [Point, Point]);
  const side = ([a, b]: [Position, Position], { x, y }: Position) =>
    (b.x - a.x) * (y - a.y) - (b.y - a.y) * (x - a.x);
  const parts = (line: [Position, Position], [a, b]: [Position, Position]) =>
    side(line, a) * side(line, b) < 0;
  return lines.flatMap((one) => lines.filter((other) => parts(one, other) && parts(other, one))).length;
}

/** The same names and pairs always give the same picture. */
export function layOut(names: string[], pairs: Pair[]): Map<string, Position> {
  // The simulation can end with crossed links, so a small graph gets several trials.
  const length = names.length > MOST_UNTANGLED ? 1 : TRIALS;
  const trials = Array.from({ length }, (_, trial) => simulateForces(names, pairs, trial));
  const [points = []] = trials.sort((a, b) => crossings(a, pairs) - crossings(b, pairs));
  const across = spread(
    points.map(({ x }) => x),
    240,
  );
  const down = spread(
    points.map(({ y }) => y),
    140,
  );
  return new Map(points.map(({ name, x, y }) => [name, { x: across(x), y: down(y) }]));
}
