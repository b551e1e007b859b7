// The settings of an application. broker/config/application_settings.h explains their descriptions.
import descriptions from "../../../../../config/application_settings.json";

export interface Setting {
  /** The path of its field in the API's JSON, such as "retry.first_ms". */
  field: string;
  type: string;
  label: string;
  help: string;
  choices?: string[];
  default?: string;
  list?: boolean;
  group?: string;
  common?: boolean;
  file_only?: boolean;
}

/** As in the API's JSON, where a 64-bit number is a string and a choice is in capitals. */
export type SettingValue = boolean | number | string | string[];

type Fields = Record<string, unknown>;

export const SETTINGS: Setting[] = descriptions;

export const isNumeric = ({ type }: Setting) => ["attempts", "count", "duration", "size"].includes(type);

export function valueOf(settings: object | undefined, { field }: Setting) {
  const member = (parent: unknown, name: string) => (parent as Fields | undefined)?.[name];
  return field.split(".").reduce(member, settings) as SettingValue | undefined;
}

/** Returns a copy of the settings with one field replaced. */
export function withValue<Settings extends object>(
  settings: Settings,
  field: string,
  value: SettingValue,
): Settings {
  const [name = "", ...rest] = field.split(".");
  const nested = (settings as Fields)[name] ?? {};
  return { ...settings, [name]: rest.length ? withValue(nested, rest.join("."), value) : value };
}

export const capitalized = (text = "") => text.charAt(0).toUpperCase() + text.slice(1);
