import type { Encoded } from "../api/types";
import { printable } from "../text/bytes";
import { count, size } from "../text/quantities";

const MAX_SHOWN = 100_000;
const MAX_PREVIEW = 200;

interface Rendering {
  text: string;
  isJson?: boolean;
  note?: string;
}

function renderingOf<Name extends string>(
  holder: Encoded<Name>,
  name: Name,
  indent: number,
): Rendering | undefined {
  const field = (suffix: string) => (holder as Record<string, unknown>)[name + suffix];
  const [json, text, base64, hidden] = ["", "_text", "_base64", "_hidden_bytes"].map(field);
  if (json !== undefined) return { text: JSON.stringify(json, null, indent), isJson: true };
  if (text !== undefined) return { text: String(text), note: text ? undefined : "Empty." };
  if (base64 !== undefined) return { text: String(base64), note: "Not text, so shown in Base64." };
  if (hidden === undefined) return undefined;
  return { text: "", note: `${size(Number(hidden))}, hidden because they may hold sensitive fields.` };
}

export const hasValue = <Name extends string>(holder: Encoded<Name>, name: Name) =>
  !!renderingOf(holder, name, 0);

function coloured(json: string) {
  // The odd parts are the strings.
  return json.split(/("(?:[^"\\]|\\.)*":?)/).map((part, index) =>
    index % 2 ? (
      <span key={index} class={part.endsWith(":") ? "name" : "string"}>
        {part}
      </span>
    ) : (
      part
    ),
  );
}

interface Props<Name extends string> {
  of: Encoded<Name>;
  name: Name;
}

/** A payload, reply or state, in whichever form the broker gave it. */
export function Payload<Name extends string>({ of, name }: Props<Name>) {
  const { text = "", isJson, note } = renderingOf(of, name, 2) ?? {};
  const shown = printable(text.slice(0, MAX_SHOWN));
  return (
    <div>
      {text && (
        <pre class="payload" tabIndex={0}>
          {isJson ? coloured(shown) : shown}
        </pre>
      )}
      {note && <p class="muted">{note}</p>}
      {text.length > MAX_SHOWN && (
        <p class="muted">
          The first {count(MAX_SHOWN)} of {count(text.length)} characters.
        </p>
      )}
    </div>
  );
}

/** The start of a payload, on one line. */
export function PayloadPreview<Name extends string>({ of, name }: Props<Name>) {
  const { text, note } = renderingOf(of, name, 0) ?? {};
  return text ? <code>{printable(text.slice(0, MAX_PREVIEW))}</code> : <span class="muted">{note}</span>;
}
