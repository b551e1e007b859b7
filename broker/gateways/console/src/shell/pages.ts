import type { ComponentType } from "preact";
import type { Identity } from "../api/types";
import { Applications } from "../pages/applications/applications";
import { Events } from "../pages/events/events";
import { DeadLetters } from "../pages/messages/dead_letters";
import { Queues } from "../pages/messages/queues";
import { Search } from "../pages/messages/search";
import { Network } from "../pages/network/network";
import { Overview } from "../pages/overview";
import { Routes } from "../pages/routes/routes";
import { Sagas } from "../pages/sagas/sagas";
import { Schedules } from "../pages/schedules/schedules";
import { Services } from "../pages/services/services";
import { Workflows } from "../pages/workflows/workflows";
import type { PageLocation } from "../session/location";
import type { IconName } from "../ui/icon";

export interface PageEntry {
  /** In the URL. */
  name: string;
  title: string;
  icon: IconName;
  /** "g" and then this key leads there. */
  shortcut: string;
  View: ComponentType<{ place: PageLocation }>;
  /** It needs no node's status, so an application's account can use it too. */
  standsAlone?: boolean;
}

const PAGES: PageEntry[] = [
  { name: "overview", title: "Overview", icon: "activity", shortcut: "o", View: Overview },
  { name: "applications", title: "Applications", icon: "applications", shortcut: "a", View: Applications },
  { name: "queues", title: "Queues", icon: "queue", shortcut: "q", View: Queues },
  { name: "dead", title: "Dead letters", icon: "alert", shortcut: "d", View: DeadLetters },
  { name: "workflows", title: "Workflows", icon: "workflows", shortcut: "w", View: Workflows },
  { name: "sagas", title: "Sagas", icon: "sagas", shortcut: "g", View: Sagas },
  { name: "schedules", title: "Schedules", icon: "clock", shortcut: "t", View: Schedules },
  { name: "network", title: "Network", icon: "network", shortcut: "n", View: Network },
  { name: "routes", title: "Routes", icon: "routes", shortcut: "r", View: Routes },
  { name: "services", title: "Services", icon: "code", shortcut: "s", View: Services, standsAlone: true },
  { name: "events", title: "Events", icon: "events", shortcut: "e", View: Events, standsAlone: true },
  { name: "search", title: "Search", icon: "search", shortcut: "f", View: Search, standsAlone: true },
];

const APPLICATION_PAGES = PAGES.filter((page) => page.standsAlone);

export const pagesFor = ({ role }: Identity) => (role === "application" ? APPLICATION_PAGES : PAGES);
