// Light or dark: as the system says, until the user chooses the other.
const THEME_KEY = "waybill.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

const systemTheme = () => (systemIsDark.matches ? "dark" : "light");

/** Fires "change" when the colours have changed. */
export const themeEvents = new EventTarget();

function apply() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? systemTheme();
  themeEvents.dispatchEvent(new Event("change"));
}

export function followTheme() {
  apply();
  systemIsDark.addEventListener("change", apply);
}

export function toggleTheme() {
  const wanted = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  if (wanted === systemTheme()) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, wanted);
  apply();
}
