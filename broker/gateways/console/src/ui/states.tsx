// What a view shows in place of its content: that it is empty, is loading or has failed.
import type { ComponentChildren } from "preact";
import { ApiError } from "../api/http";
import type { Loaded } from "../session/loading";
import { printable } from "../text/bytes";
import { Button } from "./button";
import { Icon, type IconName } from "./icon";
import type { Tone } from "./layout";

export function Empty({
  icon,
  title,
  children,
}: {
  icon: IconName;
  title: string;
  children?: ComponentChildren;
}) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h3>{title}</h3>
      <p>{children}</p>
    </div>
  );
}

export function Loading() {
  return (
    <p class="empty loading" role="status">
      Loading…
    </p>
  );
}

interface AlertProps {
  tone: Tone;
  title?: string;
  action?: ComponentChildren;
  children?: ComponentChildren;
}

export function Alert({ tone, title, action, children }: AlertProps) {
  return (
    <div class={`alert ${tone}`} role={tone === "bad" ? "alert" : undefined}>
      <Icon name={tone === "good" ? "check" : "alert"} />
      <div>
        {title && <strong>{title}</strong>}
        {children}
      </div>
      {action}
    </div>
  );
}

export const errorText = (error: unknown) =>
  printable(error instanceof Error ? error.message : String(error));

export function Failure({ error, retry }: { error: unknown; retry?: () => void }) {
  return (
    <Alert
      tone="bad"
      title={error instanceof ApiError ? error.code : undefined}
      action={retry && <Button onClick={retry}>Try again</Button>}
    >
      {errorText(error)}
    </Alert>
  );
}

/** Shows its children once there is a value, under the error of a later attempt if there is one. */
export function Await<Value>({
  loaded,
  children,
}: {
  loaded: Loaded<Value>;
  children: (value: Value) => ComponentChildren;
}) {
  const { value, error, reload } = loaded;
  if (value === undefined && !error) return <Loading />;
  return (
    <>
      {!!error && <Failure error={error} retry={reload} />}
      {value !== undefined && children(value)}
    </>
  );
}
