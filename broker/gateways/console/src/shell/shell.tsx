import { useCallback, useEffect, useMemo, useRef } from "preact/hooks";
import { Admin } from "../api/admin";
import type { Status } from "../api/types";
import { LIVE_MS, useLoad } from "../session/loading";
import { href, useLocation } from "../session/location";
import { useSamples } from "../session/samples";
import { NodeContext, useIdentity } from "../session/session";
import { setBrokerTime } from "../text/time";
import { Button } from "../ui/button";
import { Notices } from "../ui/notices";
import { Alert, Empty, errorText, Loading } from "../ui/states";
import { pagesFor } from "./pages";
import { Sidebar } from "./sidebar";

/** Keeps asking a node for its status, if the account may see it. */
function useNodeView(node: string) {
  const mayLook = useIdentity().role !== "application";
  const admin = useMemo(() => new Admin(node), [node]);
  const load = useCallback(
    async (signal: AbortSignal) => {
      const answer = mayLook ? await admin.status() : undefined;
      if (answer && !signal.aborted) setBrokerTime(Number(answer.now_ms));
      return answer;
    },
    [admin, mayLook],
  );
  const { value: status, error, reload: refresh } = useLoad(load, mayLook ? LIVE_MS : undefined);
  const samples = useSamples(status);
  const view = useMemo(
    () => status && { admin, status, samples, refresh },
    [admin, status, samples, refresh],
  );
  return { view, error };
}

function ConnectionAlert({ node, error, stale }: { node: string; error: unknown; stale: boolean }) {
  const home = node && (
    <a class="button" href={href("overview", "", { node: "" })}>
      Back to this broker
    </a>
  );
  return (
    <Alert
      tone="bad"
      title={node ? `Out of touch with ${node}` : "Out of touch with the broker"}
      action={home}
    >
      {errorText(error)}
      <p class="muted">The console keeps trying. {stale && "What you see may be out of date."}</p>
    </Alert>
  );
}

// These have the same among their warnings.
const PAGES_WITH_WARNINGS = ["overview", "applications"];

function PartialCountsAlert({ status }: { status: Status }) {
  const missing = status.partitioned.flatMap(({ application, shares }) =>
    shares.filter(({ error }) => error).map(({ node }) => `${application} on ${node}`),
  );
  if (missing.length === 0) return null;
  return <Alert tone="warn">A node does not answer, so counts lack the part of {missing.join(", ")}.</Alert>;
}

export function Shell({ onSignOut }: { onSignOut?: () => void }) {
  const pages = pagesFor(useIdentity());
  const place = useLocation();
  const node = place.parameters.get("node") ?? "";
  const { view, error } = useNodeView(node);
  const main = useRef<HTMLElement>(null);
  const page = place.page ? pages.find(({ name }) => name === place.page) : pages[0];
  useEffect(() => {
    scrollTo(0, 0);
  }, [place.page, place.item]);

  return (
    <NodeContext.Provider value={view}>
      <div class="shell">
        <div class="skip">
          <Button onClick={() => main.current?.focus()}>Skip to the content</Button>
        </div>
        <Sidebar pages={pages} current={page} node={node} view={view} onSignOut={onSignOut} />
        <main ref={main} class="stack" tabIndex={-1}>
          {!!error && <ConnectionAlert node={node} error={error} stale={!!view} />}
          {view && page && !PAGES_WITH_WARNINGS.includes(page.name) && (
            <PartialCountsAlert status={view.status} />
          )}
          {!page && (
            <Empty icon="search" title="No such page">
              It does not exist, or your account may not see it.
            </Empty>
          )}
          {page && !view && !page.standsAlone && !error && <Loading />}
          {page && (view || page.standsAlone) && (
            <page.View key={`${node}/${page.name}/${place.item}`} place={place} />
          )}
        </main>
      </div>
      <Notices />
    </NodeContext.Provider>
  );
}
