import type { Application } from "../../api/types";
import { count, duration, exactSize } from "../../text/quantities";
import type { Fact } from "../../ui/layout";
import { capitalized, isNumeric, SETTINGS, valueOf, type Setting } from "./settings";

function numberText({ type }: Setting, amount: number) {
  if (amount === 0) return "";
  if (type === "duration") return duration(amount);
  if (type === "size") return exactSize(amount);
  return amount < 0 ? "Unlimited" : count(amount);
}

/** Empty if the setting is not set. */
function valueText(settings: object, setting: Setting) {
  const value = valueOf(settings, setting);
  if (value === undefined) return "";
  if (Array.isArray(value)) return value.join(", ");
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (isNumeric(setting)) return numberText(setting, Number(value));
  return setting.choices ? capitalized(String(value).toLowerCase()) : String(value);
}

function applicationValue({ settings, subscriptions }: Application, setting: Setting) {
  // Instances and the admin API subscribe too, and the status has them all.
  if (setting.field === "subscribe")
    return subscriptions
      .map(({ pattern, method }) => (method ? `${pattern} (${method})` : pattern))
      .join(", ");
  const hasNoEffect = setting.field.startsWith("endpoint_options.") && !settings.endpoints.length;
  const byDefault = setting.default && !hasNoEffect ? `${capitalized(setting.default)} (default)` : "";
  return valueText(settings, setting) || byDefault;
}

/** The settings that are set or have a default, and then what the methods override. */
export function settingFacts(application: Application): Fact[] {
  const { methods = [] } = application.settings as { name: string; methods?: { name: string }[] };
  return [
    ...SETTINGS.map((setting): Fact => [setting.label, applicationValue(application, setting)]),
    ["Endpoint headers", application.settings.endpoint_options?.headers?.map(({ name }) => name).join(", ")],
    ...methods.flatMap((method) =>
      SETTINGS.map((setting): Fact => [`${setting.label} for ${method.name}`, valueText(method, setting)]),
    ),
  ];
}
