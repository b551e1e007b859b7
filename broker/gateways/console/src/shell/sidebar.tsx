import { useState } from "preact/hooks";
import { go, href } from "../session/location";
import { useIdentity, type NodeView } from "../session/session";
import { toggleTheme } from "../session/theme";
import { compact } from "../text/quantities";
import { Button } from "../ui/button";
import { Select, type Choice } from "../ui/fields";
import { Icon } from "../ui/icon";
import { Badge, Brand } from "../ui/layout";
import type { PageEntry } from "./pages";
import { ShortcutHelp, useShortcuts } from "./shortcuts";

function NodeChooser({ view: { status }, page }: { view: NodeView; page: string }) {
  const home = useIdentity().node;
  const choices = status.nodes.map(({ name, reachable }): Choice => [
    name,
    reachable ? name : `${name} (out of reach)`,
  ]);
  const choose = (node: string) => go(page, "", { node: node === home ? "" : node });
  return <Select label="Node" choices={choices} chosen={status.node} onChange={choose} />;
}

function ProblemBadge({ page, view }: { page: string; view: NodeView }) {
  const dead = view.samples.at(-1)?.dead ?? 0;
  const down = view.status.links.filter((link) => !link.up).length;
  if (page === "dead" && dead > 0) return <Badge tone="bad">{compact(dead)}</Badge>;
  if (page === "network" && down > 0) return <Badge tone="warn">{compact(down)} down</Badge>;
  return null;
}

interface Props {
  pages: PageEntry[];
  current?: PageEntry;
  view?: NodeView;
  onSignOut?: () => void;
}

export function Sidebar({ pages, current, view, onSignOut }: Props) {
  const { account, role, has_accounts } = useIdentity();
  const [helpOpen, setHelpOpen] = useState(false);
  useShortcuts(pages, setHelpOpen);
  return (
    <aside class="sidebar">
      <Brand />
      {view && <NodeChooser view={view} page={current?.name ?? ""} />}
      <nav aria-label="Pages">
        {pages.map((page) => (
          <a key={page.name} href={href(page.name)} aria-current={page === current ? "page" : undefined}>
            <Icon name={page.icon} />
            {page.title}
            {view && <ProblemBadge page={page.name} view={view} />}
          </a>
        ))}
      </nav>
      <footer>
        {has_accounts && (
          <div class="row">
            <span>
              <strong>{account}</strong> <Badge>{role}</Badge>
            </span>
            {onSignOut && <Button kind="quiet" icon="leave" label="Sign out" onClick={onSignOut} />}
          </div>
        )}
        <div class="row muted">
          <span>
            {view && `${view.status.version} · `}
            <a href="licences.txt">Licences</a>
          </span>
          <Button kind="quiet" icon="keyboard" label="Keyboard shortcuts" onClick={() => setHelpOpen(true)} />
          <Button kind="quiet" icon="moon" label="Switch between light and dark" onClick={toggleTheme} />
        </div>
      </footer>
      {helpOpen && <ShortcutHelp pages={pages} onClose={() => setHelpOpen(false)} />}
    </aside>
  );
}
