// Ticking rows of a table, to act on them together.
import { useState } from "preact/hooks";

export interface Chosen<Row> {
  /** From this page or another. */
  rows: Row[];
  has: (row: Row) => boolean;
  set: (rows: Row[], wanted: boolean) => void;
  clear: () => void;
}

export function useChosen<Row>(keyOf: (row: Row) => string): Chosen<Row> {
  const [chosen, setChosen] = useState(new Map<string, Row>());
  const set = (rows: Row[], wanted: boolean) =>
    setChosen((before) => {
      const next = new Map(before);
      for (const row of rows) {
        if (wanted) next.set(keyOf(row), row);
        else next.delete(keyOf(row));
      }
      return next;
    });
  return {
    rows: [...chosen.values()],
    has: (row) => chosen.has(keyOf(row)),
    set,
    clear: () => setChosen(new Map()),
  };
}

export function Chooser<Row>({ row, name, chosen }: { row: Row; name: string; chosen: Chosen<Row> }) {
  return (
    <input
      type="checkbox"
      class="chooser"
      aria-label={`Choose ${name}`}
      checked={chosen.has(row)}
      onChange={(event) => chosen.set([row], event.currentTarget.checked)}
    />
  );
}
