import type { WatchedEvent } from "../../api/streams";
import { href } from "../../session/location";
import { bytesText } from "../../text/bytes";
import { moment } from "../../text/quantities";
import { Button } from "../../ui/button";
import { Dialog } from "../../ui/dialog";
import { Facts, type Fact } from "../../ui/layout";
import { Payload } from "../../ui/payload";
import { headersFact } from "../messages/report";

export function EventDialog({ event, onClose }: { event: WatchedEvent; onClose: () => void }) {
  const facts: Fact[] = [
    ["Id", <code>{event.id}</code>],
    ["Type", event.type],
    ["From", event.source],
    ["Key", bytesText(event, "key")],
    ["Correlation", bytesText(event, "correlation_id")],
    ["Published", moment(event.accepted_at, { fine: true })],
    headersFact(event),
  ];
  return (
    <Dialog title={`Event ${event.topic}`} node={event.node} wide onClose={onClose}>
      <Payload of={event} name="payload" />
      <Facts facts={facts} />
      <footer class="row">
        <Button onClick={onClose}>Close</Button>
        <a class="button" href={href("search", event.id)}>
          Show trail
        </a>
      </footer>
    </Dialog>
  );
}
