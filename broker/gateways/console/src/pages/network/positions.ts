import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { KnownNode } from "../../api/types";
import { layOut, type Edge, type Position } from "./topology";

const POSITIONS_KEY = "waybill.spots";

const within = (value: number) => Math.min(Math.max(value, 0), 1);

/** Where each node is drawn: where the user dragged it, which this browser remembers, or else where the layout puts it. */
export function usePositions(nodes: KnownNode[], edges: Edge[]) {
  // As text, so that a new status of the same network costs no new layout.
  const shape = JSON.stringify([nodes.map(({ name }) => name), edges.map(({ from, to }) => [from, to])]);
  const laidOut = useMemo(() => layOut(...(JSON.parse(shape) as Parameters<typeof layOut>)), [shape]);
  const [dragged, setDragged] = useState(
    () => new Map<string, Position>(JSON.parse(localStorage.getItem(POSITIONS_KEY) ?? "[]")),
  );
  // A plain effect waits for the next paint, and a reload before that would lose the move.
  useLayoutEffect(() => localStorage.setItem(POSITIONS_KEY, JSON.stringify([...dragged])), [dragged]);
  return {
    positionOf: (name: string) => dragged.get(name) ?? laidOut.get(name) ?? { x: 0.5, y: 0.5 },
    move: (name: string, { x, y }: Position) =>
      setDragged(new Map(dragged).set(name, { x: within(x), y: within(y) })),
    reset: dragged.size > 0 ? () => setDragged(new Map()) : undefined,
  };
}

export type Positions = ReturnType<typeof usePositions>;
