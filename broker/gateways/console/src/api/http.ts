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

export const hasCode = (error: unknown, code: string) => error instanceof ApiError && error.code === code;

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
    throw new ApiError("UNAVAILABLE", "The broker does not answer.");
  }
}

/** A GET, or with a JSON body a POST. */
export async function request<Answer>(
  path: string,
  body?: string,
  extraHeaders: Record<string, string> = {},
): Promise<Answer> {
  const headers = new Headers(extraHeaders);
  if (body !== undefined) headers.set("content-type", "application/json");
  if (token.get()) headers.set("authorization", `Bearer ${token.get()}`);
  const { response, json } = await send(path, body, headers);
  if (response.ok) return json;
  const { code = "UNKNOWN", message = `HTTP status ${response.status}`, id, progress } = json?.error ?? {};
  // A handler, too, can answer UNAUTHENTICATED. Then there is a call's id.
  if (response.status === 401 && !id) credentialEvents.dispatchEvent(new Event("refused"));
  throw new ApiError(code, message, { id, progress });
}
