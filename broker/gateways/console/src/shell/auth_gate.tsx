import { useEffect, useState } from "preact/hooks";
import { whoami } from "../api/calls";
import { credentialEvents, hasCode, token } from "../api/http";
import { useLoad } from "../session/loading";
import { IdentityContext } from "../session/session";
import { Button } from "../ui/button";
import { Input, onSubmit, type Entries } from "../ui/fields";
import { Brand } from "../ui/layout";
import { Alert, Await } from "../ui/states";
import { Shell } from "./shell";

/** Null if the broker wants a token, or another one. */
const identify = () =>
  whoami().catch((error) => (hasCode(error, "UNAUTHENTICATED") ? null : Promise.reject(error)));

// A reload of the configuration can change the account's role.
const IDENTIFY_EVERY_MS = 2000;
const isRefusal = (identity: unknown) => identity === null;

function SignIn({ onToken }: { onToken: () => void }) {
  const [problem, setProblem] = useState("");
  useEffect(() => {
    const explain = () => {
      setProblem("The token is not that of any account.");
      token.forget();
    };
    if (token.get()) explain();
    document.title = "Sign in · Waybill";
    credentialEvents.addEventListener("refused", explain);
    return () => credentialEvents.removeEventListener("refused", explain);
  }, []);

  const submit = (entries: Entries) => {
    if (!/^[!-~]+$/.test(entries.text("token")))
      return setProblem("A token is printable ASCII without spaces.");
    token.set(entries.text("token"));
    onToken();
  };
  return (
    <main class="entrance">
      <form class="card stack" onSubmit={onSubmit(submit)}>
        <Brand />
        <h1>Sign in</h1>
        <Input
          label="Token"
          name="token"
          type="password"
          hint="Your account's token. Only this tab keeps it."
          required
          autofocus
        />
        {problem && <Alert tone="bad">{problem}</Alert>}
        <Button kind="primary" submits>
          Sign in
        </Button>
      </form>
    </main>
  );
}

/** Asks the broker who the user is, and shows the console or the form to sign in. */
export function AuthGate() {
  const loaded = useLoad(identify, IDENTIFY_EVERY_MS, isRefusal);
  const { value: identity, reload } = loaded;
  useEffect(() => {
    if (!identity) return;
    credentialEvents.addEventListener("refused", reload, { once: true });
    return () => credentialEvents.removeEventListener("refused", reload);
  }, [identity, reload]);

  const signOut = () => {
    token.forget();
    location.reload();
  };
  if (identity) {
    return (
      <IdentityContext.Provider value={identity}>
        <Shell onSignOut={token.get() ? signOut : undefined} />
      </IdentityContext.Provider>
    );
  }
  if (identity === null && !loaded.error) return <SignIn onToken={reload} />;
  return (
    <main class="entrance">
      <Await loaded={loaded}>{() => null}</Await>
    </main>
  );
}
