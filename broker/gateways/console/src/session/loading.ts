import { useCallback, useEffect, useState } from "preact/hooks";
import { isOutage } from "../api/http";
import { brokerNow } from "../text/time";

export const LIVE_MS = 1000;

export interface Loaded<Value> {
  /** The last good answer. It stays while `error` tells of a later failure. */
  value?: Value;
  /** When `value` came, by the broker's clock. */
  atMs?: number;
  error?: unknown;
  reload: () => void;
}

/**
 * Runs `load`, and again whenever it is another function, so memoise it. With `everyMs` it repeats after that pause
 * while the tab is visible, until a value `isFinal`, which must be a constant. After an outage it always tries again.
 */
export function useLoad<Value>(
  load: (signal: AbortSignal) => Promise<Value>,
  everyMs?: number,
  isFinal?: (value: Value) => boolean,
): Loaded<Value> {
  const [last, setLast] = useState<Omit<Loaded<Value>, "reload"> & { from?: unknown }>({});
  const [round, setRound] = useState(0);

  useEffect(() => {
    const controller = new AbortController();
    let timer: number | undefined;
    const runAfter = (pauseMs?: number) => {
      if (pauseMs) timer = setTimeout(() => (document.hidden ? runAfter(pauseMs) : run()), pauseMs);
    };
    const run = async () => {
      const { pauseMs, ...outcome } = await load(controller.signal).then(
        (value) => ({ value, atMs: brokerNow(), error: undefined, pauseMs: isFinal?.(value) ? 0 : everyMs }),
        (error: unknown) => ({ error, pauseMs: isOutage(error) ? LIVE_MS : everyMs }),
      );
      if (controller.signal.aborted) return;
      setLast((before) => ({ ...(before.from === load ? before : {}), from: load, ...outcome }));
      runAfter(pauseMs);
    };
    void run();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [load, everyMs, isFinal, round]);

  const reload = useCallback(() => setRound((before) => before + 1), []);
  return last.from === load ? { value: last.value, atMs: last.atMs, error: last.error, reload } : { reload };
}
