import type { Int64 } from "../../api/types";
import { href } from "../../session/location";
import { count } from "../../text/quantities";
import { Amount } from "../../ui/table";

/** A queue's number of dead letters, which leads to them. */
export function DeadCount({ queue, dead }: { queue: string; dead: Int64 }) {
  return Number(dead) ? (
    <a class="toned bad" href={href("dead", queue)}>
      {count(dead)}
    </a>
  ) : (
    <Amount of={0} />
  );
}
