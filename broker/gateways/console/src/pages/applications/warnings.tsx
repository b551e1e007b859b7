import type { Application } from "../../api/types";
import { href } from "../../session/location";
import { printable } from "../../text/bytes";
import { counted } from "../../text/quantities";
import { Alert } from "../../ui/states";

const MOST_ON_OVERVIEW = 5;

/** Incompatible schemas, held sagas, and the like. With `linked`, it leads to the application. */
export function Warnings({
  of: {
    settings: { name },
    warnings,
  },
  linked,
}: {
  of: Application;
  linked?: boolean;
}) {
  if (warnings.length === 0) return null;
  const open = linked && (
    <a class="button" href={href("applications", name)}>
      Open
    </a>
  );
  return (
    <Alert tone="warn" title={`${counted(warnings.length, "warning")} about ${name}`} action={open}>
      {warnings.map((warning, index) => (
        <p key={index}>{printable(warning)}</p>
      ))}
    </Alert>
  );
}

export function AllWarnings({ applications }: { applications: Application[] }) {
  const warned = applications.filter(({ warnings }) => warnings.length > 0);
  const more = warned.length - MOST_ON_OVERVIEW;
  return (
    <>
      {warned.slice(0, MOST_ON_OVERVIEW).map((application) => (
        <Warnings key={application.settings.name} of={application} linked />
      ))}
      {more > 0 && <a href={href("applications")}>Warnings about {counted(more, "more application")}</a>}
    </>
  );
}
