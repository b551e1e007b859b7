// Keeps a double click, or a key that is held down, from acting twice. The second click would meet whatever the first
// has put in its place: the next row's button, "Resume" for "Pause", or a dialog's confirmation.

const isRepeatable = ({ target }: Event) => !!(target as Element).closest("[data-repeats], textarea");

function swallow(event: Event) {
  event.preventDefault();
  event.stopPropagation();
}

export function ignoreRepeats() {
  const onClick = (event: MouseEvent) => {
    if (event.detail > 1 && (event.target as Element).closest("button, a") && !isRepeatable(event))
      swallow(event);
  };
  const onKey = (event: KeyboardEvent) => {
    if (event.repeat && event.key === "Enter" && !isRepeatable(event)) swallow(event);
  };
  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", onKey, { capture: true });
}
