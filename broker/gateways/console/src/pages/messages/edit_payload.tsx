import { Admin } from "../../api/admin";
import { editDeadLetter } from "../../api/dead_letters";
import type { Report } from "../../api/types";
import { useMayChange } from "../../session/session";
import { isJsonObject, mergePatch, parseObject } from "../../text/json";
import { FormButton } from "../../ui/dialog";
import { Checkbox, TextArea, type Entries } from "../../ui/fields";
import { notify } from "../../ui/notices";

const MOST_ROWS = 18;

/** Only a dead letter whose payload the broker could decode can be edited. */
export function EditPayloadButton({
  letter,
  onDone,
}: {
  letter: Report;
  onDone: (action: "retried" | "edited") => void;
}) {
  const { node, application, id, state, payload } = letter;
  if (!useMayChange() || state !== "dead" || !isJsonObject(payload)) return null;
  const text = JSON.stringify(payload, null, 2);
  const save = async (entries: Entries) => {
    const { changed } = await editDeadLetter(
      letter,
      mergePatch(payload, parseObject(entries.text("payload"))),
    );
    const retries = entries.flag("retry");
    if (retries) await new Admin(node).change("retry_dead", { application, id });
    notify(
      `${changed ? "Edited" : "Changed nothing in"} ${id}. It is ${retries ? "back in its queue" : "still a dead letter"}.`,
    );
    onDone(retries ? "retried" : "edited");
  };
  return (
    <FormButton
      text="Edit payload"
      icon="edit"
      title="Edit the payload"
      node={node}
      verb="Save"
      wide
      action={save}
    >
      <TextArea
        label="Payload"
        name="payload"
        defaultValue={text}
        rows={Math.min(text.split("\n").length + 1, MOST_ROWS)}
        hint={`The message keeps its id and its sender, and is marked as edited. A field that stays "***" keeps its value.`}
      />
      <Checkbox label="Retry it at once" name="retry" checked />
    </FormButton>
  );
}
