// Strokes on a 24 by 24 grid.
const PATHS = {
  activity: "M3 12h4l3-8 4 16 3-8h4",
  alert: "M12 3.5l9.5 17h-19zM12 10v4.5M12 17.5v.1",
  applications: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  check: "M4.5 12.5l5 5 10-11",
  clock: "M12 3a9 9 0 100 18 9 9 0 000-18zM12 7.5V12l3 2",
  close: "M6 6l12 12M18 6L6 18",
  code: "M8 7l-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14",
  edit: "M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4",
  events:
    "M12 12v.1M8.5 8.5a5 5 0 000 7M15.5 8.5a5 5 0 010 7M5.5 5.5a9.2 9.2 0 000 13M18.5 5.5a9.2 9.2 0 010 13",
  keyboard: "M2.5 6h19v12h-19zM7 10v.1M12 10v.1M17 10v.1M8 14.5h8",
  leave: "M10 4H4v16h6M10 12h11M17 8l4 4-4 4",
  link: "M9 7H7a5 5 0 000 10h2M15 7h2a5 5 0 010 10h-2M8 12h8",
  moon: "M20 14.5A8.5 8.5 0 119.5 4 7 7 0 0020 14.5z",
  network: "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4",
  pause: "M8 5v14M16 5v14",
  play: "M7 4.5l12 7.5-12 7.5z",
  plus: "M12 5v14M5 12h14",
  queue: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 2.5h5L16 13h5",
  retry: "M20 4v5h-5M19.5 9A8 8 0 1020 13",
  routes: "M3 12h6l5-6h7M9 12l5 6h7M18 3l3 3-3 3M18 15l3 3-3 3",
  sagas: "M3 4h8v4H3zM8 10h8v4H8zM13 16h8v4h-8z",
  search: "M10.5 4a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM15.5 15.5l5 5",
  server: "M4 4h16v7H4zM4 13h16v7H4zM8 7.5v.1M8 16.5v.1",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  workflows: "M3 3h7v7H3zM14 14h7v7h-7zM6.5 10v4a3.5 3.5 0 003.5 3.5h4",
};

export type IconName = keyof typeof PATHS;

export function Glyph({ name, transform }: { name: IconName; transform?: string }) {
  return (
    <path
      d={PATHS[name]}
      transform={transform}
      fill="none"
      stroke="currentColor"
      stroke-width="1.8"
      stroke-linecap="round"
      stroke-linejoin="round"
    />
  );
}

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <Glyph name={name} />
    </svg>
  );
}
