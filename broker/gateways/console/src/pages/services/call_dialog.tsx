import { useState } from "preact/hooks";
import { call, type CallAnswer } from "../../api/calls";
import { ApiError } from "../../api/http";
import type { Catalogue, Method } from "../../api/types";
import { href } from "../../session/location";
import { Button } from "../../ui/button";
import { Dialog } from "../../ui/dialog";
import { Input, onSubmit, Select, TextArea, type Entries } from "../../ui/fields";
import { hasValue, Payload } from "../../ui/payload";
import { Alert, errorText } from "../../ui/states";
import { exampleOf } from "./example";

const PROGRESS = {
  did_not_run: "The call did not run.",
  ran: "The handler ran.",
  may_have_run: "The call may have run.",
};

interface Outcome {
  answer?: CallAnswer;
  error?: unknown;
  /** Only a queued call has a trail. */
  queued: boolean;
}

function Result({ outcome: { answer, error, queued } }: { outcome: Outcome }) {
  const { id, progress } = error instanceof ApiError ? error.call : { id: answer?.id, progress: undefined };
  const trail = queued && id && (
    <a class="button" href={href("search", id)}>
      Show trail
    </a>
  );
  if (!answer) {
    return (
      <Alert tone="bad" title={error instanceof ApiError ? error.code : undefined} action={trail}>
        {errorText(error)}
        {progress && <p class="muted">{PROGRESS[progress]}</p>}
      </Alert>
    );
  }
  const replied = hasValue(answer, "reply");
  return (
    <>
      <Alert
        tone="good"
        title={replied ? "The handler answered" : "The broker accepted the call"}
        action={trail}
      >
        <code>{id}</code>
      </Alert>
      {replied && <Payload of={answer} name="reply" />}
    </>
  );
}

interface Props {
  catalogue: Catalogue;
  service: string;
  method: Method;
  onClose: () => void;
}

export function CallDialog({ catalogue, service, method, onClose }: Props) {
  const [outcome, setOutcome] = useState<Outcome | "waiting">();
  const example = JSON.stringify(exampleOf(catalogue, method.request) ?? {}, null, 2);

  const submit = async (entries: Entries) => {
    if (outcome === "waiting") return;
    setOutcome("waiting");
    const options = Object.fromEntries(
      ["delivery", "key", "idempotency-key", "delay"].map((name) => [name, entries.text(name)]),
    );
    const queued = (options.delivery || method.delivery) !== "direct" || !!options.delay;
    try {
      setOutcome({
        queued,
        answer: await call(catalogue.address, `${service}/${method.name}`, entries.text("request"), options),
      });
    } catch (error) {
      setOutcome({ queued, error });
    }
  };
  return (
    <Dialog title={`Call ${method.name} on ${catalogue.address}`} wide onClose={onClose}>
      <form class="stack" onSubmit={onSubmit(submit)}>
        <TextArea
          label="Request"
          name="request"
          defaultValue={example}
          rows={Math.min(Math.max(example.split("\n").length, 4), 14)}
          hint={`A ${method.request} in JSON`}
        />
        <div class="fields">
          <Select
            label="Delivery"
            name="delivery"
            choices={[["", `Its own: ${method.delivery}`], "persistent", "transient", "direct"]}
          />
          <Input label="Key" name="key" placeholder="Its key field" />
          <Input label="Idempotency key" name="idempotency-key" />
          <Input label="Delay" name="delay" placeholder="Such as 5m" />
        </div>
        {typeof outcome === "object" && <Result outcome={outcome} />}
        <footer class="row">
          <span class="muted" role="status">
            {outcome === "waiting" && "Waiting for the answer…"}
          </span>
          <Button onClick={onClose}>Close</Button>
          <Button kind="primary" icon="play" submits>
            Call
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
