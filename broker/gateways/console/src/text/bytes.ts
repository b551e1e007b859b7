import type { Base64, Bytes } from "../api/types";

/** The text's UTF-8 with one character for each byte, as `btoa` and header values take it. */
export const utf8Bytes = (text: string) =>
  Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");

export const toBase64 = (text: string): Base64 => btoa(utf8Bytes(text));

export const fromBase64 = (encoded: Base64) =>
  new TextDecoder().decode(Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0)));

/** Spells out control characters, and those that reverse the direction of writing. Keeps tabs and line ends. */
export const printable = (text: string) =>
  text.replace(
    /(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/** A field that may hold any bytes, for a person. */
export function bytesText<Name extends string>(holder: Bytes<Name>, name: Name): string {
  const encoded = holder[`${name}_base64`];
  return encoded === undefined ? printable(holder[name] ?? "") : `${encoded} (Base64)`;
}

/** A field that may hold any bytes, for a request. */
export const bytesOf = <Name extends string>(holder: Bytes<Name>, name: Name): Base64 =>
  holder[`${name}_base64`] ?? toBase64(holder[name] ?? "");
