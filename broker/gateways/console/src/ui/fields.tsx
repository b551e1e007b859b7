import type { ComponentChildren, InputHTMLAttributes, TargetedEvent } from "preact";
import { useId } from "preact/hooks";

/** What was entered in a form, by the fields' names. */
export class Entries {
  private readonly data: FormData;

  constructor(form: HTMLFormElement) {
    this.data = new FormData(form);
  }

  /** With its spaces, as a key or a payload needs it. */
  exact = (name: string) => String(this.data.get(name) ?? "");
  text = (name: string) => this.exact(name).trim();
  flag = (name: string) => this.data.has(name);
  /** Words separated by spaces or commas. */
  list = (name: string) =>
    this.text(name)
      .split(/[\s,]+/)
      .filter(Boolean);
  lines = (name: string) =>
    this.text(name)
      .split(/\s*\n\s*/)
      .filter(Boolean);
}

export const onSubmit =
  (handle: (entries: Entries) => unknown) => (event: TargetedEvent<HTMLFormElement>) => {
    event.preventDefault();
    event.stopPropagation();
    handle(new Entries(event.currentTarget));
  };

interface Labelled {
  label: string;
  name?: string;
  hint?: string;
}

function Field({
  label,
  hint,
  children,
}: Labelled & { children: (ids: { id: string; "aria-describedby"?: string }) => ComponentChildren }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, "aria-describedby": hint && `${id}-hint` })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

type InputProps = Labelled & { suggestions?: string[] } & Pick<
    InputHTMLAttributes<HTMLInputElement>,
    "defaultValue" | "placeholder" | "required" | "autofocus" | "min" | "max" | "step"
  > & { type?: "number" | "password" | "search"; onInput?: (text: string) => void };

const MAX_SUGGESTIONS = 200;

export function Input({ label, hint, suggestions, onInput, type, ...attributes }: InputProps) {
  const listId = useId();
  return (
    <Field label={label} hint={hint}>
      {(ids) => (
        <>
          <input
            {...ids}
            {...attributes}
            type={(type ?? "text") as "text"}
            list={suggestions && listId}
            autocomplete="off"
            spellcheck={false}
            onInput={(event) => onInput?.(event.currentTarget.value)}
          />
          {suggestions && (
            <datalist id={listId}>
              {suggestions.slice(0, MAX_SUGGESTIONS).map((value) => (
                <option key={value} value={value} />
              ))}
            </datalist>
          )}
        </>
      )}
    </Field>
  );
}

export function TextArea({
  label,
  hint,
  ...attributes
}: Labelled & { defaultValue: string; rows: number; placeholder?: string }) {
  return (
    <Field label={label} hint={hint}>
      {(ids) => <textarea {...ids} {...attributes} spellcheck={false} />}
    </Field>
  );
}

export type Choice = string | [value: string, text: string];

export function Select({
  label,
  hint,
  name,
  choices,
  chosen,
  onChange,
}: Labelled & { choices: Choice[]; chosen?: string; onChange?: (value: string) => void }) {
  const pairs = choices.map((choice) => (typeof choice === "string" ? [choice, choice] : choice));
  return (
    <Field label={label} hint={hint}>
      {(ids) => (
        <select {...ids} name={name} onChange={(event) => onChange?.(event.currentTarget.value)}>
          {pairs.map(([value, text]) => (
            <option key={value} value={value} selected={value === chosen}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function Checkbox({ label, name, checked }: Labelled & { checked?: boolean }) {
  return (
    <label class="row">
      <input type="checkbox" name={name} defaultChecked={checked} />
      {label}
    </label>
  );
}
