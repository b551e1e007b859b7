import type { TargetedPointerEvent } from "preact";
import { useRef } from "preact/hooks";
import type { KnownNode } from "../../api/types";
import { count, counted } from "../../text/quantities";
import { Glyph } from "../../ui/icon";
import { useWidth } from "../../ui/width";
import type { Positions } from "./positions";
import type { Edge, Position } from "./topology";

const HEIGHT = 440;
const MARGIN = { side: 64, top: 44, bottom: 76 };
const CROWDED = 16;
const LONGEST_NAME = 20;
const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [-16, 0],
  ArrowRight: [16, 0],
  ArrowUp: [0, -16],
  ArrowDown: [0, 16],
};

function LinkLine({
  edge: { from, to, link, up },
  a,
  b,
  small,
}: {
  edge: Edge;
  a: Position;
  b: Position;
  small: boolean;
}) {
  const backlog = Number(link?.messages ?? 0);
  const label = [up === false && !small && "down", backlog > 0 && `${count(backlog)} waiting`]
    .filter(Boolean)
    .join(" · ");
  const width = label.length * 6 + 18;
  const state = up === undefined ? "" : up ? " is up" : " is down";
  return (
    <g
      class={`link ${up === undefined ? "neutral" : up ? "good" : "bad"}`}
      role="img"
      aria-label={`Link between ${from} and ${to}${state}${backlog ? `, ${backlog} waiting` : ""}`}
    >
      <line x1={a.x} y1={a.y} x2={b.x} y2={b.y} />
      {label && (
        <g transform={`translate(${(a.x + b.x) / 2} ${(a.y + b.y) / 2})`}>
          <rect x={-width / 2} y={-11} width={width} height={22} rx={11} />
          <text y={4}>{label}</text>
        </g>
      )}
    </g>
  );
}

interface NodeProps {
  node: KnownNode;
  at: Position;
  isHere: boolean;
  selected: boolean;
  small: boolean;
  onSelect: () => void;
  onMove: (to: Position) => void;
}

function NodeMark({
  node: { name, reachable, applications },
  at,
  isHere,
  selected,
  small,
  onSelect,
  onMove,
}: NodeProps) {
  // From the pointer to the node's centre.
  const grip = useRef<Position>({ x: 0, y: 0 });
  const grab = (event: TargetedPointerEvent<SVGGElement>) => {
    event.currentTarget.setPointerCapture(event.pointerId);
    grip.current = { x: at.x - event.clientX, y: at.y - event.clientY };
    onSelect();
  };
  const drag = ({ currentTarget, pointerId, clientX, clientY }: TargetedPointerEvent<SVGGElement>) => {
    if (currentTarget.hasPointerCapture(pointerId))
      onMove({ x: clientX + grip.current.x, y: clientY + grip.current.y });
  };
  const press = (event: KeyboardEvent) => {
    const step = ARROWS[event.key];
    if (step) onMove({ x: at.x + step[0], y: at.y + step[1] });
    else if (event.key === "Enter" || event.key === " ") onSelect();
    else return;
    event.preventDefault();
  };
  const radius = small ? 12 : 22;
  const caption = isHere
    ? "this node"
    : reachable
      ? counted(applications.length, "application")
      : "out of reach";
  return (
    <g
      class={`node ${isHere ? "accent" : reachable ? "good" : "bad"}`}
      transform={`translate(${at.x} ${at.y})`}
      role="button"
      tabindex={0}
      aria-label={`${name}, ${caption}`}
      aria-pressed={selected}
      // A swipe that starts on a node drags it. Any other scrolls the page.
      onTouchStart={(event) => event.preventDefault()}
      onPointerDown={grab}
      onPointerMove={drag}
      onKeyDown={press}
    >
      <circle class="halo" r={radius + 7} />
      <circle class="body" r={radius} />
      <Glyph name="server" transform={`scale(${radius / 26}) translate(-12 -12)`} />
      <text y={radius + 21}>{name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name}</text>
      {!small && (
        <text y={radius + 36} class="caption">
          {caption}
        </text>
      )}
    </g>
  );
}

interface Props {
  nodes: KnownNode[];
  edges: Edge[];
  positions: Positions;
  here: string;
  selected: string;
  onSelect: (name: string) => void;
}

export function Graph({ nodes, edges, positions, here, selected, onSelect }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const width = useWidth(frame) - 2 * MARGIN.side;
  const height = HEIGHT - MARGIN.top - MARGIN.bottom;
  const small = nodes.length > CROWDED;
  const pixelsOf = (name: string) => ({
    x: MARGIN.side + positions.positionOf(name).x * width,
    y: MARGIN.top + positions.positionOf(name).y * height,
  });
  const move = (name: string, { x, y }: Position) =>
    positions.move(name, { x: (x - MARGIN.side) / width, y: (y - MARGIN.top) / height });
  return (
    <div ref={frame}>
      <svg class="graph" height={HEIGHT} role="group" aria-label="Nodes and links">
        {width > 0 &&
          edges.map((edge) => (
            <LinkLine
              key={`${edge.from} ${edge.to}`}
              edge={edge}
              a={pixelsOf(edge.from)}
              b={pixelsOf(edge.to)}
              small={small}
            />
          ))}
        {width > 0 &&
          nodes.map((node) => (
            <NodeMark
              key={node.name}
              node={node}
              at={pixelsOf(node.name)}
              isHere={node.name === here}
              selected={node.name === selected}
              small={small}
              onSelect={() => onSelect(node.name)}
              onMove={(to) => move(node.name, to)}
            />
          ))}
      </svg>
    </div>
  );
}
