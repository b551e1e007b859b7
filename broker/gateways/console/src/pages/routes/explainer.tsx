import { useCallback, useState } from "preact/hooks";
import type { Delivery, Explanation } from "../../api/types";
import { LIVE_MS, useLoad } from "../../session/loading";
import { useNode } from "../../session/session";
import { fromBase64, printable, toBase64 } from "../../text/bytes";
import { Button } from "../../ui/button";
import { Input, onSubmit, Select, type Entries } from "../../ui/fields";
import { Badge, Card } from "../../ui/layout";
import { Await } from "../../ui/states";
import { Table, type Column } from "../../ui/table";
import { DELIVERIES } from "./route_form";

type Destination = Explanation["destinations"][number];

function DestinationState({ of: { refusal, eligible, reachable } }: { of: Destination }) {
  if (refusal)
    return (
      <>
        <Badge tone="bad">Refused</Badge> {printable(fromBase64(refusal.message))}
      </>
    );
  if (!eligible) return <Badge>Passed over</Badge>;
  return reachable ? (
    <Badge tone="good">Could go there</Badge>
  ) : (
    <Badge tone="warn">Out of reach for now</Badge>
  );
}

function Answer({ question }: { question: Entries }) {
  const { admin, status } = useNode();
  const explain = useCallback(
    () =>
      admin.ask("explain", {
        destination: question.text("to"),
        source: question.text("from"),
        method: question.text("method"),
        key: toBase64(question.exact("key")),
        rule: question.text("delivery") as Delivery,
      }),
    [admin, question],
  );
  const columns: Column<Destination>[] = [
    { name: "Destination", cell: ({ address }) => address },
    {
      name: "Path",
      cell: ({ path, reachable }) =>
        path.length || reachable ? [status.node, ...path].join(" → ") : "None is known",
    },
    { name: "Prospect", kind: "wrapped", cell: (destination) => <DestinationState of={destination} /> },
    { name: "Weight", kind: "number", cell: ({ weight }) => weight },
  ];
  return (
    <Await loaded={useLoad(explain, LIVE_MS)}>
      {({ explanation }) => (
        <>
          <p class="padded">
            {explanation?.route ? (
              <>
                The route <strong>{explanation.route}</strong> matches.
              </>
            ) : (
              "No route matches."
            )}
          </p>
          <Table
            columns={columns}
            rows={explanation?.destinations ?? []}
            keyOf={(_, index) => index}
            empty={null}
          />
        </>
      )}
    </Await>
  );
}

/** Says where a message would go, as routes and links change. It sends nothing. */
export function Explainer() {
  const [question, setQuestion] = useState<Entries>();
  return (
    <Card title="Where would a message go?">
      <form class="padded toolbar" onSubmit={onSubmit(setQuestion)}>
        <Input label="To" name="to" placeholder="NAME or NAME@NODE" required />
        <Input label="From" name="from" />
        <Input label="Method" name="method" />
        <Input label="Key" name="key" />
        <Select label="Delivery" name="delivery" choices={DELIVERIES} />
        <Button submits>Explain</Button>
      </form>
      {question && <Answer question={question} />}
    </Card>
  );
}
