const TOKEN_KEY = "waybill.token";
// A POST gets longer than the broker's own 30 s, whose error says more. A broker that hangs must show sooner.
const TIMEOUT_MS = { GET: 15_000, POST: 40_000 };

/** An error that the broker answered, or UNAVAILABLE if it did not answer. */
export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
    /** For a call that has started. */
    readonly call: { id?: string; progress?: "did_not_run" | "ran" | "may_have_run" } = {},
  ) {
    super(message);
  }
}

/** The request may have arrived, and may have been carried out. */
export class NoAnswer extends ApiError {
  constructor(message = "The broker does not answer.") {
    super("UNAVAILABLE", message);
  }
}

/** What looks like a mistake, though it is allowed. Nothing has been changed, and the user may insist. */
export class Concerns extends Error {
  constructor(readonly concerns: string[]) {
    super(concerns.join("\n"));
  }
}

export const hasCode = (error: unknown, code: string) => error instanceof ApiError && error.code === code;

/** Whether the broker, or the node behind it, was out of reach. */
export const isOutage = (error: unknown) =>
  hasCode(error, "UNAVAILABLE") || hasCode(error, "DEADLINE_EXCEEDED");

/** A path with those parameters that are not empty. */
export function withQuery(path: string, parameters: Record<string, string>) {
  const query = Object.entries(parameters)
    .filter(([, value]) => value)
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  return query.length ? `${path}?${query.join("&")}` : path;
}

/** Fires "refused" whenever the broker does not accept the token. */
export const credentialEvents = new EventTarget();

// The token lasts as long as the tab. Being no cookie, it is never sent on another site's behalf.
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (value: string) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

async function send(path: string, body: string | undefined, headers: Headers) {
  try {
    const method = body === undefined ? "GET" : "POST";
    // The path is relative, so that a proxy can serve the console under a prefix.
    const response = await fetch(`api/v1/${path}`, {
      method,
      body,
      headers,
      signal: AbortSignal.timeout(TIMEOUT_MS[method]),
    });
    return { response, json: await response.json() };
  } catch {
    throw new NoAnswer();
  }
}

function withToken(fields: Record<string, string>) {
  const headers = new Headers(fields);
  if (token.get()) headers.set("authorization", `Bearer ${token.get()}`);
  return headers;
}

interface ErrorBody {
  error?: { code?: string; message?: string } & ApiError["call"];
}

function refusal({ status }: Response, json?: ErrorBody) {
  const { code = "UNKNOWN", message = `HTTP status ${status}`, id, progress } = json?.error ?? {};
  // A handler, too, can answer UNAUTHENTICATED. Then there is a call's id.
  if (status === 401 && !id) credentialEvents.dispatchEvent(new Event("refused"));
  return new ApiError(code, message, { id, progress });
}

/** A GET, or with a JSON body a POST. */
export async function request<Answer>(
  path: string,
  body?: string,
  extraHeaders: Record<string, string> = {},
): Promise<Answer> {
  const headers = withToken(extraHeaders);
  if (body !== undefined) headers.set("content-type", "application/json");
  const { response, json } = await send(path, body, headers);
  if (response.ok) return json;
  throw refusal(response, json);
}

const noAnswer = () => Promise.reject(new NoAnswer());

/**
 * A GET whose answer is a stream of JSON lines. It gives them as they come, and first an empty list when the answer
 * begins. It never ends, but throws NoAnswer when the answer does. Abort `signal` to close it.
 */
export async function* requestLines(path: string, signal: AbortSignal): AsyncGenerator<string[]> {
  // EventSource could not send the token.
  const headers = withToken({ accept: "application/x-ndjson" });
  const response = await fetch(`api/v1/${path}`, { headers, signal, cache: "no-store" }).catch(noAnswer);
  if (!response.ok || !response.body) throw refusal(response, await response.json().catch(noAnswer));
  yield [];
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unfinished = ""; ;) {
    const { value, done } = await reader.read().catch(noAnswer);
    if (done) throw new NoAnswer();
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop() ?? "";
    yield lines.filter((line) => line.trim());
  }
}

/** A POST that changes something. */
export function change<Answer>(path: string, body: object) {
  return request<Answer>(path, JSON.stringify(body)).catch((error) => {
    if (!(error instanceof NoAnswer)) throw error;
    throw new NoAnswer(
      "The broker did not answer. The change may have been made; look before you repeat it.",
    );
  });
}
