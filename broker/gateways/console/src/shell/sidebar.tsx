import { useRef, useState } from "preact/hooks";
import type { KnownNode } from "../api/types";
import { go, href } from "../session/location";
import { useIdentity, type NodeView } from "../session/session";
import { toggleTheme } from "../session/theme";
import { count, total } from "../text/quantities";
import { Button } from "../ui/button";
import { Select, type Choice } from "../ui/fields";
import { Icon } from "../ui/icon";
import { Badge, Brand, type Tone } from "../ui/layout";
import type { PageEntry } from "./pages";
import { ShortcutHelp, useShortcuts } from "./shortcuts";

/** It stays while another node's status is awaited, so that it keeps the focus, and leads back from a silent node. */
function NodeChooser({ node, view, page }: { node: string; view?: NodeView; page: string }) {
  const home = useIdentity().node;
  const known = useRef<KnownNode[]>([]);
  if (view) known.current = view.status.nodes;
  const chosen = node || home;
  const names = [...new Set([...known.current.map(({ name }) => name), home, chosen])].sort();
  const outOfReach = new Set(known.current.filter(({ reachable }) => !reachable).map(({ name }) => name));
  const choices = names.map((name): Choice => [name, outOfReach.has(name) ? `${name} (out of reach)` : name]);
  const choose = (name: string) => go(page, "", { node: name === home ? "" : name });
  return <Select label="Node" choices={choices} chosen={chosen} onChange={choose} />;
}

/** Shows the first of the page's problems that there are any of. */
function ProblemBadge({ page, view: { samples, status } }: { page: string; view: NodeView }) {
  const { applications, links, schedules } = status;
  const problems: [page: string, amount: number, word: string, tone: Tone][] = [
    ["applications", total(applications, (each) => each.endpoint_problems.length), " down", "warn"],
    ["dead", samples.at(-1)?.dead ?? 0, "", "bad"],
    ["workflows", total(applications, ({ runs }) => runs?.held ?? 0), " held", "bad"],
    ["schedules", Number(schedules?.blocked), " blocked", "warn"],
    ["schedules", Number(schedules?.failing), " failing", "bad"],
    ["network", links.filter((link) => !link.up).length, " down", "warn"],
  ];
  const [, amount, word, tone] = problems.find((each) => each[0] === page && each[1] > 0) ?? [];
  return amount ? <Badge tone={tone}>{count(amount) + word}</Badge> : null;
}

interface Props {
  pages: PageEntry[];
  current?: PageEntry;
  /** As in the URL: empty for the broker that serves the console. */
  node: string;
  view?: NodeView;
  onSignOut?: () => void;
}

export function Sidebar({ pages, current, node, view, onSignOut }: Props) {
  const { account, role, has_accounts } = useIdentity();
  const [helpOpen, setHelpOpen] = useState(false);
  useShortcuts(pages, setHelpOpen);
  return (
    <aside class="sidebar">
      <Brand />
      {role !== "application" && <NodeChooser node={node} view={view} page={current?.name ?? ""} />}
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
