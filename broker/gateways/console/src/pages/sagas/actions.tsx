import { useState } from "preact/hooks";
import { catalogueOf, listServices, randomKey } from "../../api/calls";
import { changeSagas, type SagaChange } from "../../api/sagas";
import { BUILT_IN_SERVICE, type KeyState } from "../../api/types";
import { useLoad } from "../../session/loading";
import { useHostOf, useNode } from "../../session/session";
import { bytesOf, bytesText, printable } from "../../text/bytes";
import { parseObject } from "../../text/json";
import { counted } from "../../text/quantities";
import { FormButton } from "../../ui/dialog";
import { Input, TextArea, type Entries } from "../../ui/fields";
import { notify } from "../../ui/notices";

const MOST_NAMED = 5;

const DONE = { send: "Sent the event to", compensate: "Queued the compensation of", drop: "Dropped" };

export function DropStateButton({
  application,
  state,
  onDone,
}: {
  application: string;
  state: KeyState;
  onDone: () => void;
}) {
  const { admin } = useNode();
  const drop = async () => {
    await admin.change("drop_state", { application, key: bytesOf(state, "key") });
    notify(`Dropped the state of ${bytesText(state, "key")}.`);
    onDone();
  };
  return (
    <FormButton text="Drop" icon="trash" title="Drop this state?" verb="Drop" dangerous action={drop}>
      <p>It is deleted for good. A saga just ends: its steps are not undone.</p>
    </FormButton>
  );
}

function MethodField({ application, node }: { application: string; node: string }) {
  const services = catalogueOf(useLoad(listServices).value, application, node)?.services ?? [];
  const methods = services
    .filter(({ name }) => name !== BUILT_IN_SERVICE)
    .flatMap((service) => service.methods.map(({ name }) => `${service.name}/${name}`));
  return (
    <Input
      label="Method"
      name="method"
      suggestions={methods}
      hint="pkg.Service/Method, or a typed event's pkg.Type"
      required
    />
  );
}

type Details = Pick<SagaChange, "method" | "event" | "reason">;

/** Changes each saga only if it is still in the phase in which the user saw it. */
async function changeByPhase(
  node: string,
  application: string,
  sagas: KeyState[],
  change: Omit<SagaChange, "keys_base64">,
) {
  let affected = 0;
  const skipped = [];
  for (const phase of new Set(sagas.map((saga) => saga.phase))) {
    const keys_base64 = sagas.filter((saga) => saga.phase === phase).map((saga) => bytesOf(saga, "key"));
    const answer = await changeSagas(node, application, { ...change, phase, keys_base64 });
    affected += answer.affected;
    skipped.push(...answer.skipped.map((each) => `${bytesText(each, "key")}: ${printable(each.why)}`));
  }
  const left = skipped.length ? ` Skipped ${skipped.length}. ${skipped.slice(0, MOST_NAMED).join("; ")}` : "";
  notify(`${DONE[change.action]} ${counted(affected, "saga")}.${left}`, left ? "warn" : "good");
}

export function SagaActions({
  application,
  sagas,
  onDone,
}: {
  application: string;
  sagas: KeyState[];
  onDone: () => void;
}) {
  const { admin } = useNode();
  const hostOf = useHostOf();
  // It stays the same if a dialog is submitted again after an error, so that no saga is changed twice.
  const [request_id] = useState(randomKey);
  const acting =
    (action: SagaChange["action"], detailsOf: (entries: Entries) => Details) => async (entries: Entries) => {
      await changeByPhase(admin.node, application, sagas, { action, request_id, ...detailsOf(entries) });
      onDone();
    };
  const event = (entries: Entries) => ({
    method: entries.text("method"),
    event: parseObject(entries.text("event")),
  });
  const reason = (entries: Entries) => ({ reason: entries.text("reason") });
  const reasonField = (
    <Input label="Reason" name="reason" hint="It goes into the record of the saga's end." />
  );
  const these = counted(sagas.length, "saga");
  return (
    <>
      <FormButton
        text="Send an event"
        icon="play"
        title={`Send an event to ${these}`}
        verb="Send"
        action={acting("send", event)}
      >
        <MethodField application={application} node={hostOf(application)} />
        <TextArea
          label="Event"
          name="event"
          defaultValue="{}"
          rows={5}
          hint="In JSON. Its key field is set to each saga's key."
        />
      </FormButton>
      <FormButton
        text="Compensate"
        icon="retry"
        title={`Compensate ${these}?`}
        verb="Compensate"
        dangerous
        action={acting("compensate", reason)}
      >
        <p>Each saga sends its undos and ends, as soon as an instance of {application} takes the request.</p>
        {reasonField}
      </FormButton>
      <FormButton
        text="Drop"
        icon="trash"
        title={`Drop ${these}?`}
        verb="Drop"
        dangerous
        action={acting("drop", reason)}
      >
        <p>Each saga just ends, and its state is deleted for good. Its steps are not undone.</p>
        {reasonField}
      </FormButton>
    </>
  );
}
