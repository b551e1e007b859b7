import type { Application, ApplicationSettings } from "../../api/types";
import { isRelease01, useNode } from "../../session/session";
import { FormButton, type Submission } from "../../ui/dialog";
import { Checkbox, Input, Select, TextArea, type Entries } from "../../ui/fields";
import { notify } from "../../ui/notices";
import {
  capitalized,
  isNumeric,
  SETTINGS,
  valueOf,
  withValue,
  type Setting,
  type SettingValue,
} from "./settings";

const MS_PER_SECOND = 1000;
const EDITABLE = SETTINGS.filter((setting) => !setting.file_only);

function enteredValue(entries: Entries, setting: Setting): SettingValue {
  const { field, type } = setting;
  if (type === "boolean") return entries.flag(field);
  // A URL may hold commas.
  if (setting.list) return type === "url" ? entries.lines(field) : entries.list(field);
  if (type === "duration") return String(Math.round(Number(entries.text(field)) * MS_PER_SECOND));
  return entries.text(field) || (isNumeric(setting) ? "0" : "");
}

/** Saving replaces all settings, so those that the form lacks go back as they came. */
function enteredSettings(entries: Entries, before?: ApplicationSettings) {
  return EDITABLE.reduce(
    (settings, setting) => withValue(settings, setting.field, enteredValue(entries, setting)),
    before ?? ({ name: entries.text("name") } as ApplicationSettings),
  );
}

function SettingField({ setting, value = "" }: { setting: Setting; value?: SettingValue }) {
  const { field: name, label, help: hint, type } = setting;
  const common = { name, label, hint, placeholder: capitalized(setting.default) };
  const amount = Number(value) ? String(value) : "";
  if (type === "boolean") return <Checkbox name={name} label={label} checked={!!value} />;
  if (setting.choices) {
    const choices = setting.choices.map((word): [string, string] => [word.toUpperCase(), capitalized(word)]);
    return <Select {...common} choices={choices} chosen={String(value)} />;
  }
  if (type === "duration") {
    const seconds = amount && Number(amount) / MS_PER_SECOND;
    return (
      <Input
        {...common}
        label={`${label} (s)`}
        type="number"
        min={0}
        step={0.001}
        defaultValue={String(seconds)}
      />
    );
  }
  if (type === "attempts")
    return (
      <Input {...common} hint={`${hint}; -1 is unlimited`} type="number" min={-1} defaultValue={amount} />
    );
  if (isNumeric(setting)) return <Input {...common} type="number" min={0} defaultValue={amount} />;
  const texts = [value].flat();
  if (type === "url")
    return <TextArea {...common} hint={`${hint}, one a line`} rows={2} defaultValue={texts.join("\n")} />;
  return <Input {...common} defaultValue={texts.join(", ")} />;
}

function SettingGroups({ common, settings }: { common: boolean; settings?: ApplicationSettings }) {
  const shown = EDITABLE.filter((setting) => !!setting.common === common);
  const groups = [...new Set(shown.map(({ group }) => group))];
  return (
    <>
      {groups.map((group) => (
        <fieldset key={group} class="fields">
          <legend>{group ?? "Other"}</legend>
          {shown
            .filter((setting) => setting.group === group)
            .map((setting) => (
              <SettingField key={setting.field} setting={setting} value={valueOf(settings, setting)} />
            ))}
        </fieldset>
      ))}
    </>
  );
}

/** Edits the application's settings, or without one adds an application. */
export function SettingsButton({ application }: { application?: Application }) {
  const settings = application?.settings;
  const { admin, status, refresh } = useNode();
  const save = async (entries: Entries, { insists }: Submission) => {
    const entered = enteredSettings(entries, settings);
    if (
      isRelease01(status) &&
      !settings &&
      status.applications.some((each) => each.settings.name === entered.name)
    ) {
      throw new Error(`${entered.name} exists already. Open it to change its settings.`);
    }
    await admin.change("add_application", entered, {
      if_revision: application?.revision ?? "",
      stop_at_concerns: !insists,
    });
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
      {!settings && <Input label="Name" name="name" required />}
      <SettingGroups common settings={settings} />
      <details>
        <summary>More settings</summary>
        <div class="stack">
          <SettingGroups common={false} settings={settings} />
        </div>
      </details>
    </FormButton>
  );
}
