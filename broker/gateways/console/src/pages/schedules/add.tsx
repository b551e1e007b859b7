import type { Admin } from "../../api/admin";
import { hasCode } from "../../api/http";
import type { NewSchedule } from "../../api/schedules";
import { useNode } from "../../session/session";
import { printable } from "../../text/bytes";
import { BROWSER_ZONE } from "../../text/quantities";
import { FormButton } from "../../ui/dialog";
import { Input, Select, TextArea, type Entries } from "../../ui/fields";
import { notify } from "../../ui/notices";
import { CATCH_UPS, OVERLAPS } from "./parts";

function scheduleFrom(entries: Entries): NewSchedule {
  const optional = (name: string) => entries.text(name) || undefined;
  const contentType = optional("content_type");
  return {
    name: entries.text("name"),
    cron: optional("cron"),
    zone: optional("zone"),
    every: optional("every"),
    to: entries.text("to"),
    method: optional("method"),
    payload: entries.exact("payload"),
    key: entries.exact("key") || undefined,
    headers: contentType ? { "content-type": contentType } : undefined,
    overlap: entries.text("overlap"),
    overlap_limit: optional("overlap_limit"),
    catch_up: entries.text("catch_up"),
  };
}

const exists = (admin: Admin, name: string) =>
  admin.ask("list_schedules", { name }).then(
    ({ schedules = [] }) => schedules.length > 0,
    (error) => (hasCode(error, "NOT_FOUND") ? false : Promise.reject(error)),
  );

export function AddScheduleButton({ onAdded }: { onAdded: () => void }) {
  const { admin, status } = useNode();
  const add = async (entries: Entries) => {
    const schedule = scheduleFrom(entries);
    // The broker would take the same settings as a repeat.
    if (await exists(admin, schedule.name)) throw new Error(`${schedule.name} exists already.`);
    const { concerns } = await admin.change("add_schedule", schedule, { if_revision: "" });
    notify(printable([`Added ${schedule.name}.`, ...concerns].join("\n")), concerns.length ? "warn" : "good");
    onAdded();
  };
  return (
    <FormButton
      text="Add schedule"
      icon="plus"
      kind="primary"
      title="Add a schedule"
      verb="Add"
      wide
      action={add}
    >
      <Input label="Name" name="name" required />
      <fieldset class="fields">
        <legend>When: by a cron expression, or at an interval</legend>
        <Input label="Cron" name="cron" placeholder="0 2 * * *" />
        <Input label="Zone" name="zone" placeholder="UTC" suggestions={[BROWSER_ZONE]} />
        <Input label="Every" name="every" placeholder="Such as 10m" />
      </fieldset>
      <div class="fields">
        <Input
          label="To"
          name="to"
          placeholder="NAME or NAME@NODE"
          suggestions={status.applications.map(({ settings }) => settings.name)}
          required
        />
        <Input label="Method" name="method" placeholder="None: a raw message" />
        <Input label="Key" name="key" placeholder="Its key field" />
        <Input label="Content type" name="content_type" placeholder="For a webhook" />
      </div>
      <TextArea
        label="Payload"
        name="payload"
        defaultValue=""
        rows={4}
        hint="The request in JSON, or the text of a raw message"
      />
      <div class="fields">
        <Select label="While a run is open" name="overlap" choices={Object.entries(OVERLAPS)} />
        <Input
          label="Skip for at most"
          name="overlap_limit"
          placeholder="24h"
          hint="Raise it for a run that may take longer"
        />
        <Select label="After an outage" name="catch_up" choices={Object.entries(CATCH_UPS)} />
      </div>
    </FormButton>
  );
}
