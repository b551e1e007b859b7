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

/** The note under a tile of dead letters. */
export function deadLetterNote(dead: number, unseen: number) {
  if (unseen) return `${count(unseen)} unseen by the caller`;
  return dead ? "To retry or drop" : "None to look into";
}
