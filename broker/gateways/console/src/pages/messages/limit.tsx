import { printable } from "../../text/bytes";
import { Alert } from "../../ui/states";

/** Names the limit or back-off that holds a queue's messages back now, if one does. */
export function LimitAlert({ of: { limited_by } }: { of: { limited_by?: string } }) {
  if (!limited_by) return null;
  return (
    <Alert tone="neutral" title="Messages wait for a limit">
      {printable(limited_by)}
    </Alert>
  );
}
