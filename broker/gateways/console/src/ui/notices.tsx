// Short reports of what an action did, which outlive the page that started it.
import { useEffect, useRef, useState } from "preact/hooks";
import { Button } from "./button";
import { Alert, errorText } from "./states";

const GOOD_NEWS_MS = 5000;
const MAX_NOTICES = 4;

interface Notice {
  tone: "good" | "warn" | "bad";
  text: string;
}

let show: ((notice: Notice) => void) | undefined;

/** A success disappears by itself. Any other notice stays until it is dismissed. */
export const notify = (text: string, tone: Notice["tone"] = "good") => show?.({ text, tone });

/** Runs an action that needs no dialog, one at a time, and reports its failure. */
export function useAction(action: () => Promise<unknown>) {
  const isRunning = useRef(false);
  return () => {
    if (isRunning.current) return;
    isRunning.current = true;
    void action()
      .catch((error) => notify(errorText(error), "bad"))
      .finally(() => (isRunning.current = false));
  };
}

export function Notices() {
  const [notices, setNotices] = useState<Notice[]>([]);
  const dismiss = (notice: Notice) => setNotices((all) => all.filter((each) => each !== notice));
  useEffect(() => {
    show = (notice) => {
      setNotices((all) => [...all, notice].slice(-MAX_NOTICES));
      if (notice.tone === "good") setTimeout(() => dismiss(notice), GOOD_NEWS_MS);
    };
  }, []);
  return (
    <div class="notices" role="log" aria-label="Notices">
      {notices.map((notice, index) => (
        <Alert
          key={index}
          tone={notice.tone}
          action={<Button kind="quiet" icon="close" label="Dismiss" onClick={() => dismiss(notice)} />}
        >
          {notice.text}
        </Alert>
      ))}
    </div>
  );
}
