import type { ComponentChildren } from "preact";
import { Icon, type IconName } from "./icon";

export interface ButtonLook {
  kind?: "primary" | "danger" | "quiet";
  icon?: IconName;
  /** Names a button that shows only its icon. */
  label?: string;
}

interface Props extends ButtonLook {
  /** Without it, the button is disabled unless it submits. */
  onClick?: () => void;
  submits?: boolean;
  /** Each click counts, however soon it follows the last. */
  repeats?: boolean;
  children?: ComponentChildren;
}

export function Button({ kind, icon, label, onClick, submits, repeats, children }: Props) {
  return (
    <button
      type={submits ? "submit" : "button"}
      class={`button ${kind ?? ""}`}
      aria-label={label}
      title={label}
      data-repeats={repeats}
      // Unlike `disabled`, this lets it keep the focus.
      aria-disabled={!onClick && !submits}
      onClick={onClick}
    >
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

/** Looks like a link, and opens something in place. */
export function LinkLikeButton({ onClick, children }: { onClick: () => void; children: ComponentChildren }) {
  return (
    <button type="button" class="opener" onClick={onClick}>
      {children}
    </button>
  );
}
