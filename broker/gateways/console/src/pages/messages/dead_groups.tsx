import type { DeadFilter, DeadGroup } from "../../api/dead_letters";
import { href } from "../../session/location";
import { useMayChange } from "../../session/session";
import { printable } from "../../text/bytes";
import { count, moment } from "../../text/quantities";
import { Table, type Column } from "../../ui/table";
import { BulkButton } from "./dead_actions";
import { reasonOf } from "./report";

const nameOf = (group: DeadGroup) =>
  group.id ? printable(group.error ?? "") || reasonOf(group) : "Other errors";

interface Props {
  groups: DeadGroup[];
  /** The filter that gave the groups, and the same as the URL has it. */
  filter: DeadFilter;
  parameters: Record<string, string>;
  onChanged: () => void;
}

/** Dead letters by their causes. Each leads to its letters, and can be retried or dropped whole. */
export function DeadGroups({ groups, filter, parameters, onChanged }: Props) {
  const mayChange = useMayChange();
  const cause = (group: DeadGroup) => (
    <>
      {group.id ? (
        <a href={href("dead", group.application, { ...parameters, group: group.id })}>{nameOf(group)}</a>
      ) : (
        nameOf(group)
      )}
      <div class="muted">{[group.method, group.error && reasonOf(group)].filter(Boolean).join(" · ")}</div>
    </>
  );
  const actions = (group: DeadGroup) => {
    const { application, id, reason } = group;
    const common = {
      filter: { ...filter, application, group: id, reason },
      which: `with “${nameOf(group)}”`,
      onDone: onChanged,
    };
    return (
      <>
        <BulkButton kind="drop_dead" label={`Drop all with ${nameOf(group)}`} {...common} />
        <BulkButton kind="retry_dead" label={`Retry all with ${nameOf(group)}`} {...common} />
      </>
    );
  };
  const columns: Column<DeadGroup>[] = [
    { name: "Cause", kind: "wrapped", cell: cause },
    { name: "Queue", kind: "clipped", cell: ({ application }) => application },
    { name: "Letters", kind: "number", cell: (group) => <strong>{count(group.count)}</strong> },
    { name: "First", kind: "number", cell: ({ first_at }) => moment(first_at) },
    { name: "Last", kind: "number", cell: ({ last_at }) => moment(last_at) },
    { name: "Actions", kind: "actions", cell: (group) => mayChange && group.id && actions(group) },
  ];
  return (
    <Table
      columns={columns}
      rows={groups}
      rowsAtOnce={10}
      keyOf={({ id, application }, index) => `${application} ${id || index}`}
      empty={null}
    />
  );
}
