/** When the focused element is removed, gives the focus to the card or page that held it, so that Tab goes on there. */
export function keepFocus() {
  let path: Element[] = [];
  addEventListener("focusin", (event) => {
    path = event.composedPath().filter((target) => target instanceof Element);
  });
  const restore = () => {
    if (document.activeElement !== document.body || path[0]?.isConnected !== false) return;
    const holder = path.find(
      (element) => element.isConnected && element.matches("dialog, section.card, main"),
    );
    (holder as HTMLElement | undefined)?.focus({ preventScroll: true });
  };
  new MutationObserver(restore).observe(document.body, { childList: true, subtree: true });
}
