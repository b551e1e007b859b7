import { useCallback, useMemo } from "preact/hooks";
import type { Admin } from "../../api/admin";
import { hasCode } from "../../api/http";
import type { KeyState } from "../../api/types";
import { useLoad } from "../../session/loading";
import { go, href, type PageLocation } from "../../session/location";
import { isRelease01, useNode } from "../../session/session";
import { toBase64 } from "../../text/bytes";
import { Button } from "../../ui/button";
import { Input, onSubmit, Select, type Choice, type Entries } from "../../ui/fields";
import { Card, Page } from "../../ui/layout";
import { Await } from "../../ui/states";
import { EndedSagas } from "./ended";
import { NO_SAGAS, RunningSagas } from "./running";

const MOST_PROBED = 50;
const PROBE_EVERY_MS = 2000;
const ENDINGS: Choice[] = [
  ["", "Any"],
  ["COMPLETED", "Completed"],
  ["COMPENSATED", "Compensated"],
  ["DROPPED", "Dropped"],
];

/** A partitioned application has a page for each node. */
async function firstStates(admin: Admin, application: string, from = ""): Promise<KeyState[]> {
  const page = await admin.list("list_states", { application, limit: 1, cursor: from }).catch((error) => {
    if (!hasCode(error, "NOT_FOUND")) throw error;
  });
  return page?.cursor && page.states.length === 0
    ? firstStates(admin, application, page.cursor)
    : (page?.states ?? []);
}

/** The application to show first: one that runs sagas, or else one that keeps other state, or else the first. */
async function defaultApplication(admin: Admin) {
  const names = (await admin.status()).applications.map(({ settings }) => settings.name);
  const firsts = await Promise.all(
    names.slice(0, MOST_PROBED).map((application) => firstStates(admin, application)),
  );
  const having = (wanted: (state: KeyState) => unknown) =>
    names[firsts.findIndex((states) => states.some(wanted))];
  const found = having(({ phase }) => phase) ?? having(() => true);
  return { name: found ?? names[0] ?? "", isChosen: !!found };
}

const isChosen = (application: { isChosen: boolean }) => application.isChosen;

function SagasOf({ application, parameters }: { application: string; parameters: URLSearchParams }) {
  const { status } = useNode();
  const [show = "", key = "", phase = "", ending = ""] = ["show", "key", "phase", "ending"].map(
    (name) => parameters.get(name) ?? "",
  );
  const filter = useMemo(
    () => ({ application, key_prefix: toBase64(key), phase, ending: ending || undefined }),
    [application, key, phase, ending],
  );
  const apply = (entries: Entries) =>
    go("sagas", application, {
      show,
      key: entries.exact("key"),
      phase: entries.text("phase"),
      ending: entries.text("ending"),
    });
  const tab = (name: string, wanted: string) => (
    <a
      href={href("sagas", application, { show: wanted, key, phase })}
      aria-current={show === wanted ? "page" : undefined}
    >
      {name}
    </a>
  );
  const isOld = isRelease01(status);
  const tabs = (
    <nav class="tabs" aria-label="Sagas">
      {tab("Running", "")}
      {!isOld && tab("Ended", "ended")}
    </nav>
  );
  const names = status.applications.map(({ settings }) => settings.name);
  return (
    <>
      <form key={parameters.toString()} class="toolbar short" onSubmit={onSubmit(apply)}>
        <Select
          label="Application"
          choices={names}
          chosen={application}
          onChange={(name) => go("sagas", name, { show })}
        />
        {!isOld && (
          <>
            <Input label="Key, or its start" name="key" defaultValue={key} />
            <Input label="Phase" name="phase" defaultValue={phase} />
            {show === "ended" && <Select label="Ending" name="ending" choices={ENDINGS} chosen={ending} />}
            <Button icon="search" submits>
              Filter
            </Button>
          </>
        )}
      </form>
      {show === "ended" ? (
        <EndedSagas filter={filter} tabs={tabs} />
      ) : (
        <RunningSagas key={JSON.stringify(filter)} filter={filter} tabs={tabs} />
      )}
    </>
  );
}

export function Sagas({ place: { item, parameters } }: { place: PageLocation }) {
  const { admin } = useNode();
  const choose = useCallback(
    async () => (item ? { name: item, isChosen: true } : defaultApplication(admin)),
    [item, admin],
  );
  return (
    <Page title="Sagas" lead="Sagas, and other state that applications keep for their keys.">
      <Await loaded={useLoad<{ name: string; isChosen: boolean }>(choose, PROBE_EVERY_MS, isChosen)}>
        {({ name }) =>
          name ? <SagasOf application={name} parameters={parameters} /> : <Card>{NO_SAGAS}</Card>
        }
      </Await>
    </Page>
  );
}
