import type { Feed } from "../session/feed";
import { Badge } from "./layout";

export function FeedBadge({ of: { state } }: { of: Feed<unknown> }) {
  if (state === "ended") return null;
  return state === "live" ? <Badge tone="good">Live</Badge> : <Badge tone="warn">Connecting</Badge>;
}
