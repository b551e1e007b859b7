import type { ApplicationSettings, Int64 } from "../../api/types";
import { useNode } from "../../session/session";
import { FormButton } from "../../ui/dialog";
import { Checkbox, Input, TextArea, type Entries } from "../../ui/fields";
import { notify } from "../../ui/notices";

function settingsFrom(entries: Entries, name: string): ApplicationSettings {
  const whole = (field: string) => entries.text(field) || "0";
  const ms = (field: string) => String(Math.round(Number(entries.text(field)) * 1000));
  return {
    name,
    endpoints: entries.lines("endpoints"),
    subscribe: entries.list("subscribe"),
    callers: entries.list("callers"),
    services: entries.list("services"),
    faults: entries.text("faults"),
    retry: { attempts: whole("attempts"), first_ms: ms("first"), max_ms: ms("max") },
    handler_timeout_ms: ms("timeout"),
    max_messages: whole("max_messages"),
    max_bytes: whole("max_bytes"),
    hold_key_on_dead_letter: entries.flag("hold_key"),
  };
}

const whole = (amount?: Int64) =>
  ({ type: "number", min: 0, defaultValue: Number(amount) ? amount : "" }) as const;
const seconds = (ms?: Int64) => ({ ...whole(String(Number(ms) / 1000)), step: 0.001 });

function Fields({ settings }: { settings?: ApplicationSettings }) {
  return (
    <>
      {!settings && <Input label="Name" name="name" required />}
      <TextArea
        label="Endpoints"
        name="endpoints"
        rows={2}
        defaultValue={settings?.endpoints.join("\n") ?? ""}
        placeholder="grpc://127.0.0.1:50051"
        hint="Servers that the broker delivers to, one a line: grpc://, grpcs://, http:// or https://."
      />
      <div class="fields">
        <Input
          label="Subscriptions"
          name="subscribe"
          defaultValue={settings?.subscribe.join(", ")}
          hint="Topic patterns, such as orders.*"
        />
        <Input
          label="Callers"
          name="callers"
          defaultValue={settings?.callers.join(", ")}
          placeholder="Anyone"
          hint="NAME or NAME@NODE"
        />
      </div>
      <fieldset class="fields">
        <legend>Retries</legend>
        <Input
          label="Attempts"
          name="attempts"
          {...whole(settings?.retry?.attempts)}
          min={-1}
          placeholder="Default"
          hint="-1 is unlimited"
        />
        <Input
          label="First pause (s)"
          name="first"
          {...seconds(settings?.retry?.first_ms)}
          placeholder="Default"
        />
        <Input
          label="Longest pause (s)"
          name="max"
          {...seconds(settings?.retry?.max_ms)}
          placeholder="Default"
        />
      </fieldset>
    </>
  );
}

function RareFields({ settings }: { settings?: ApplicationSettings }) {
  return (
    <>
      <fieldset class="fields">
        <legend>Limits</legend>
        <Input
          label="Handler timeout (s)"
          name="timeout"
          {...seconds(settings?.handler_timeout_ms)}
          placeholder="None"
        />
        <Input
          label="Most messages"
          name="max_messages"
          {...whole(settings?.max_messages)}
          placeholder="None"
        />
        <Input label="Most bytes" name="max_bytes" {...whole(settings?.max_bytes)} placeholder="None" />
      </fieldset>
      <div class="fields">
        <Input
          label="Faults go to"
          name="faults"
          defaultValue={settings?.faults}
          hint="An address that hears of each dead letter"
        />
        <Input
          label="Plain gRPC services"
          name="services"
          defaultValue={settings?.services.join(", ")}
          hint="Calls to these come here, as pkg.Service"
        />
      </div>
      <Checkbox
        label="A dead letter holds its key"
        name="hold_key"
        checked={settings?.hold_key_on_dead_letter}
      />
    </>
  );
}

/** Edits the settings, or without any adds an application. */
export function SettingsButton({ settings }: { settings?: ApplicationSettings }) {
  const { admin, status, refresh } = useNode();
  const save = async (entries: Entries) => {
    const entered = settingsFrom(entries, settings?.name ?? entries.text("name"));
    if (!settings && status.applications.some((each) => each.settings.name === entered.name)) {
      throw new Error(`${entered.name} exists already. Open it to change its settings.`);
    }
    // Saving replaces all settings, so those that the form lacks go back as they came.
    await admin.ask("add_application", { ...settings, ...entered });
    notify(`${settings ? "Saved" : "Added"} ${entered.name}.`);
    refresh();
  };
  const words = settings
    ? ({ text: "Edit", icon: "edit", title: `Edit ${settings.name}`, verb: "Save" } as const)
    : ({
        text: "Add application",
        icon: "plus",
        kind: "primary",
        title: "Add an application",
        verb: "Add",
      } as const);
  return (
    <FormButton {...words} wide action={save}>
      <Fields settings={settings} />
      <details>
        <summary>More settings</summary>
        <div class="stack">
          <RareFields settings={settings} />
        </div>
      </details>
    </FormButton>
  );
}
