import { useCallback, useEffect, useState } from "preact/hooks";

export const LIVE_MS = 1000;

export interface Loaded<Value> {
  /** The last good answer. It stays while `error` tells of a later failure. */
  value?: Value;
  error?: unknown;
  reload: () => void;
}

/**
 * Runs `load`, and again whenever it is another function, so memoise it. With `everyMs` it repeats after that pause
 * while the tab is visible.
 */
export function useLoad<Value>(
  load: (signal: AbortSignal) => Promise<Value>,
  everyMs?: number,
): Loaded<Value> {
  const [last, setLast] = useState<{ from?: unknown; value?: Value; error?: unknown }>({});
  const [round, setRound] = useState(0);

  useEffect(() => {
    const controller = new AbortController();
    let timer: number | undefined;
    const runLater = () => {
      if (everyMs) timer = setTimeout(() => (document.hidden ? runLater() : run()), everyMs);
    };
    const run = async () => {
      const outcome = await load(controller.signal).then(
        (value) => ({ value, error: undefined }),
        (error: unknown) => ({ error }),
      );
      if (controller.signal.aborted) return;
      setLast((before) => ({ ...(before.from === load ? before : {}), from: load, ...outcome }));
      runLater();
    };
    void run();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [load, everyMs, round]);

  const reload = useCallback(() => setRound((before) => before + 1), []);
  return last.from === load ? { value: last.value, error: last.error, reload } : { reload };
}
