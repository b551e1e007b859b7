import { useContext, useState } from "preact/hooks";
import { go, type PageLocation } from "../../session/location";
import { NodeContext } from "../../session/session";
import { counted } from "../../text/quantities";
import { Button } from "../../ui/button";
import { Input, onSubmit, type Entries } from "../../ui/fields";
import { Card, Page } from "../../ui/layout";
import { Alert, Empty } from "../../ui/states";
import { Watch } from "./watch";

export function Events({ place: { item: pattern } }: { place: PageLocation }) {
  const [round, setRound] = useState(0);
  const { applications = [], nodes = [] } = useContext(NodeContext)?.status ?? {};
  const outOfReach = nodes.filter(({ reachable }) => !reachable).map(({ name }) => name);
  const subscribed = applications.flatMap(({ subscriptions }) => subscriptions.map((each) => each.pattern));
  const restart = () => setRound(round + 1);
  const watch = (entries: Entries) =>
    entries.text("pattern") === pattern ? restart() : go("events", entries.text("pattern"));
  return (
    <Page title="Events" lead="What is published anywhere in the network, as it happens.">
      <form class="toolbar short" onSubmit={onSubmit(watch)}>
        <Input
          label="Topics"
          name="pattern"
          defaultValue={pattern}
          placeholder="Such as orders.*"
          suggestions={[...new Set(["#", ...subscribed])]}
          required
        />
        <Button kind="primary" icon="play" submits>
          Watch
        </Button>
      </form>
      {pattern && outOfReach.length > 0 && (
        <Alert
          tone="warn"
          title={`The events of ${counted(outOfReach.length, "node")} that cannot be reached are missing`}
        >
          {outOfReach.join(", ")}
        </Alert>
      )}
      {pattern ? (
        <Watch key={round} pattern={pattern} onRestart={restart} />
      ) : (
        <Card>
          <Empty icon="events" title="Choose the topics to watch">
            In a pattern, <code>*</code> stands for one part of a topic, and a final <code>#</code> for the
            rest. Watching takes nothing from subscribers, and leaves no queue behind.
          </Empty>
        </Card>
      )}
    </Page>
  );
}
