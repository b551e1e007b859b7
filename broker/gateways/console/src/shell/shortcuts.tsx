import { useLayoutEffect } from "preact/hooks";
import { go } from "../session/location";
import { Button } from "../ui/button";
import { Dialog } from "../ui/dialog";
import { Facts, type Fact } from "../ui/layout";
import type { PageEntry } from "./pages";

const isForSomethingElse = (event: KeyboardEvent) =>
  event.ctrlKey ||
  event.metaKey ||
  event.altKey ||
  !!(event.target as Element).closest("input, textarea, select, dialog");

const isInPageField = ({ target }: KeyboardEvent) =>
  (target as Element).matches("input, textarea, select") && !(target as Element).closest("dialog");

const focus = (selector: string) =>
  document.querySelector<HTMLElement>(selector)?.focus({ preventScroll: true });

export function useShortcuts(pages: PageEntry[], setHelpOpen: (helpOpen: boolean) => void) {
  useLayoutEffect(() => {
    let afterG = false;
    const onKey = (event: KeyboardEvent) => {
      if (event.key === "Escape" && isInPageField(event)) focus("main");
      if (isForSomethingElse(event)) return;
      const page =
        event.key === "/" ? "search" : afterG && pages.find(({ shortcut }) => shortcut === event.key)?.name;
      afterG = !page && event.key === "g";
      if (event.key === "?") setHelpOpen(true);
      if (!page) return;
      event.preventDefault();
      go(page);
      if (page === "search") focus("[role=search] input");
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [pages, setHelpOpen]);
}

export function ShortcutHelp({ pages, onClose }: { pages: PageEntry[]; onClose: () => void }) {
  const facts: Fact[] = [
    ...pages.map(({ title, shortcut }): Fact => [
      title,
      <>
        <kbd>g</kbd> <kbd>{shortcut}</kbd>
      </>,
    ]),
    ["Search, sooner", <kbd>/</kbd>],
    [
      "Move a node in the graph",
      <>
        <kbd>←</kbd> <kbd>↑</kbd> <kbd>↓</kbd> <kbd>→</kbd>
      </>,
    ],
    ["Close a dialog, or leave a field", <kbd>Esc</kbd>],
    ["This list", <kbd>?</kbd>],
  ];
  return (
    <Dialog title="Keyboard shortcuts" node="" onClose={onClose}>
      <Facts facts={facts} />
      <footer class="row">
        <Button onClick={onClose}>Close</Button>
      </footer>
    </Dialog>
  );
}
