import { useRef, useState } from "preact/hooks";
import { call, randomKey, type Call, type CallAnswer } from "../../api/calls";
import { ApiError, isOutage, NoAnswer } from "../../api/http";
import type { Catalogue, Method } from "../../api/types";
import { href, useLocation } from "../../session/location";
import { useIdentity } from "../../session/session";
import { Button } from "../../ui/button";
import { Dialog } from "../../ui/dialog";
import { Input, onSubmit, Select, TextArea, type Entries } from "../../ui/fields";
import { hasValue, Payload } from "../../ui/payload";
import { Alert, errorText } from "../../ui/states";
import { exampleOf } from "./example";

const OPTIONS = ["delivery", "key", "idempotency-key", "delay", "priority", "tenant", "debounce"];

const PROGRESS = {
  did_not_run: "The call did not run.",
  ran: "The handler ran.",
  may_have_run: "The call may have run.",
};

interface Outcome {
  answer?: CallAnswer;
  error?: unknown;
  delivery: string;
}

// An error without a progress comes from before the call has started, unless the answer got lost on the way.
const progressOf = (error: unknown) =>
  (error instanceof ApiError && error.call.progress) || (isOutage(error) ? "may_have_run" : undefined);

const adviceFor = (delivery: string) =>
  delivery === "persistent"
    ? "Calling again without a change is safe: the call keeps its idempotency key, and runs once."
    : `Calling again may run it twice, since a ${delivery} call is not stored.`;

/** As the broker decides it: only a stored call can be delayed, be debounced or have an idempotency key. */
function deliveryOf(method: Method, { delivery, delay, debounce, "idempotency-key": key }: Call["options"]) {
  return (
    delivery || (method.delivery === "direct" && (delay || debounce || key) ? "persistent" : method.delivery)
  );
}

/** Gives each queued call an idempotency key, and the same one again while that call's fate is unknown. */
function useSafeCall() {
  const unsettled = useRef<{ signature: string; key: string }>();
  return async (entered: Call, delivery: string) => {
    if (delivery === "direct" || entered.options["idempotency-key"]) return call(entered);
    const signature = JSON.stringify(entered);
    const key = unsettled.current?.signature === signature ? unsettled.current.key : randomKey();
    unsettled.current = { signature, key };
    try {
      const answer = await call({ ...entered, options: { ...entered.options, "idempotency-key": key } });
      unsettled.current = undefined;
      return answer;
    } catch (error) {
      if (progressOf(error) === "ran") unsettled.current = undefined;
      throw error;
    }
  };
}

function Result({ outcome: { answer, error, delivery }, method }: { outcome: Outcome; method: Method }) {
  const id = error instanceof ApiError ? error.call.id : answer?.id;
  // Only a queued call has a trail.
  const trail = delivery !== "direct" && id && (
    <a class="button" href={href("search", id)}>
      {method.streaming ? "Show replies" : "Show trail"}
    </a>
  );
  if (!answer) {
    const progress = progressOf(error);
    return (
      <Alert tone="bad" title={error instanceof ApiError ? error.code : undefined} action={trail}>
        {error instanceof NoAnswer ? "No answer came from the broker." : errorText(error)}
        {progress && (
          <p>
            {PROGRESS[progress]} {progress === "may_have_run" && adviceFor(delivery)}
          </p>
        )}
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
  const node = useLocation().parameters.get("node") ?? "";
  const home = useIdentity().node;
  const safeCall = useSafeCall();
  const isWaiting = useRef(false);
  // Such a call is stored, and is followed on its own page.
  const isLongRunning = method.streaming || method.workflow;

  const submit = async (entries: Entries) => {
    if (isWaiting.current) return;
    isWaiting.current = true;
    setOutcome("waiting");
    const options = Object.fromEntries(OPTIONS.map((name) => [name, entries.text(name)]));
    if (isLongRunning) options.wait = "accepted";
    const delivery = deliveryOf(method, options);
    const entered = {
      node,
      address: catalogue.address,
      method: `${service}/${method.name}`,
      json: entries.text("request"),
      options,
    };
    setOutcome(
      await safeCall(entered, delivery).then(
        (answer) => ({ delivery, answer }),
        (error) => ({ delivery, error }),
      ),
    );
    isWaiting.current = false;
  };
  return (
    <Dialog title={`Call ${method.name} on ${catalogue.address}`} node="" wide onClose={onClose}>
      <p class="muted">Sent from node {node || home}, under its routes.</p>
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
            choices={
              isLongRunning
                ? ["persistent"]
                : [["", `Its own: ${method.delivery}`], "persistent", "transient", "direct"]
            }
          />
          <Input label="Key" name="key" placeholder="Its key field" />
          <Input label="Idempotency key" name="idempotency-key" />
          <Input label="Delay" name="delay" placeholder="Such as 5m" />
          <Select
            label="Priority"
            name="priority"
            choices={["low", ["", "normal"], "high", "urgent"]}
            chosen=""
          />
          <Input label="Tenant" name="tenant" placeholder="Its tenant field" />
          <Input label="Debounce" name="debounce" placeholder="Such as 5s" />
        </div>
        {typeof outcome === "object" && <Result outcome={outcome} method={method} />}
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
