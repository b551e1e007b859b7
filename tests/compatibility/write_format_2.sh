#!/usr/bin/env bash
# Writes the folder format_2 beside this script, which check_format_2.sh opens. A released store is never written
# again; copy this script for the next format.
#
#   ./dev build waybill past_broker format_2_service && tests/compatibility/write_format_2.sh build/dev/bin
#
# The brokers' clocks show 2020, so a timer of an hour waits in the store, and is due when it is opened.
set -euo pipefail

here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
behind=$(($(date +%s) - $(date -d 2020-01-01T00:00:00Z +%s)))
# shellcheck source=two_nodes.sh
source "$here/two_nodes.sh" "$1"
mkdir out

# post NAME APPLICATION METHOD JSON [FLAGS]: makes a call, and keeps its id under the name.
post() {
  echo "$1 $(waybill call "$2" "mill.$3" "${@:4}" --no-wait)" >>out/ids
}

id_of() {
  sed -n "s/^$1 //p" out/ids
}

# A result whose reply has been dropped for lack of room. The restart also puts records into a RocksDB table.
write_trimmed_result() {
  configure old 'data = "old"' 'results_size = "2KiB"'
  start_node old past_broker old.toml "$behind"
  start_service old Mill 'then'
  eventually waybill call Mill waybill.Instance/Ping
  waybill call Mill mill.Mill/Note "$(job trimmed 0 "$(seq 900 | paste -sd ,)")"
  post trimmed Mill Mill/Grind "$(job trimmed)"
  eventually prints '"replies":"?1' status --json
  stop Mill@old old
}

start_network() {
  local node application
  for node in old far; do
    configure "$node" "data = \"$node\""
    start_node "$node" past_broker "$node.toml" "$behind"
  done
  for application in Mill@old Mill@far Parts@old Parts@far Bakery@old Cases@old; do
    start_service "${application#*@}" "${application%@*}" 'then'
    eventually waybill call "$application" waybill.Instance/Ping
  done
}

write_calls() {
  waybill call Mill mill.Mill/Grind "$(job wheat 12)" --idempotency-key once
  post unfetched Mill Mill/Grind "$(job rye 7)"
  post unseen Mill Mill/Grind "$(job rye 1 wrong)"
  post dead Mill Mill/Note "$(job rye 0 wrong)"
  eventually prints failed dead list Mill --id "$(id_of dead)"
  waybill dead edit --id "$(id_of dead)" '{"note": "edited"}'
}

write_streams() {
  post unread_stream Mill Mill/List "$(job a 3)"
  post read_stream Mill Mill/List "$(job b 3)"
  waybill stream "$(id_of read_stream)"
  stream_read_at=$SECONDS
  post far_stream Mill@far Mill/List "$(job c 3)"
  post open_stream Mill Mill/List "$(job d 4 halt)"
  eventually prints retrying trace "$(id_of open_stream)" --json
  eventually prints handled trace "$(id_of far_stream)" --json
}

write_runs() {
  local name
  waybill call Bakery mill.Bakery/Bake "$(job ended 1)" --idempotency-key baked
  post failed Bakery Bakery/Bake "$(job failed 1 fail)"
  post sleeping Bakery Bakery/Bake "$(job sleeping 2 sleep)"
  post waiting Bakery Bakery/Bake "$(job waiting 3 signal)"
  post held Bakery Bakery/Bake "$(job held 4 signal)"
  waybill call Bakery mill.Bakery/Approve "$(job early)"
  for name in failed sleeping waiting held; do eventually prints baked workflow show Bakery "$name"; done
  post joined Bakery Bakery/Bake "$(job waiting 3 signal)"
  stop Bakery@old
  start_service old Bakery mismatch
  waybill call Bakery mill.Bakery/Approve "$(job held)"
  eventually prints held workflow list Bakery --state held --json
}

# A route takes the requests of the last two to the other node.
write_sagas() {
  waybill call Cases mill.Case/Open "$(job closed 1)"
  waybill call Cases mill.Case/Open "$(job timed 1 timeout)"
  eventually prints 'closed.*timed' saga list Cases --phase WAITING
  waybill call Cases mill.Case/Close "$(job closed)"
  waybill route add cases --match from_application=Cases,to_application=Mill --to Mill@far
  waybill call Cases mill.Case/Open "$(job open 1)"
  eventually prints open saga list Cases --phase WAITING
  waybill route remove cases
}

# first_partition_of NODE
first_partition_of() {
  waybill partition list Parts | awk -v node="$1" '$2 == node && !found++ { print $1 }'
}

write_partitions() {
  local key
  for key in {1..8}; do waybill call Parts mill.Mill/Grind "$(job "part-$key" "$key")"; done
  waybill partition move Parts "$(first_partition_of far)" old
  stop Parts@old Parts@far
  for key in {1..8}; do waybill call Parts mill.Mill/Note "$(job "part-$key" 0 waited)"; done
}

write_queues() {
  # A run of messages that some have left, messages with times, and a paused queue.
  printf 'first\nsecond\nthird\n' | waybill send Inbox --lines --key k
  waybill receive Inbox --count 1
  waybill send Inbox later --at 2119-01-01T00:00:00Z
  waybill send Inbox expired --ttl 1h
  waybill queue pause Inbox
  waybill send Quiet replaced --key k --debounce 1h
  waybill send Quiet debounced --key k --debounce 1h

  waybill send Fair low --priority low
  printf 'a1\na2\n' | waybill send Fair --lines --tenant a
  printf 'b1\nb2\n' | waybill send Fair --lines --tenant b
  waybill send Fair urgent --priority urgent

  # A dead letter that holds its key, and a retrying message with another behind it.
  waybill app add Fragile --attempts 1 --hold-key-on-dead-letter
  printf 'broken\nheld\n' | waybill send Fragile --lines --key k
  waybill receive Fragile --count 1 --reject
  waybill app add Slow --retry-first 36000d --retry-max 36000d --rate 100/s
  printf 'stuck\nbehind\n' | waybill send Slow --lines --key k
  waybill receive Slow --count 1 --reject

  # A key whose holder has gone, so that its parked message may run.
  waybill app add Freed --attempts 1 --hold-key-on-dead-letter
  printf 'dropped\nfreed\n' | waybill send Freed --lines --key k
  waybill receive Freed --count 1 --reject
  waybill queue pause Freed
  waybill dead drop Freed
}

# A delayed message's payload is stored apart. So is one that an event's many copies share.
write_payloads() {
  local copy
  seq 500 | paste -sd , | waybill send Large --lines --delay 1h
  for copy in {1..16}; do waybill app add "Copy$copy" --subscribe large; done
  large_payload | waybill publish large --lines
}

# A client that is killed leaves its session and its mark.
write_session() {
  mkfifo lines
  exec 3<>lines
  start sender.log sh -c 'exec waybill send Audit --lines <lines'
  echo connected >&3
  eventually prints connected queue peek Audit
}

write_settings() {
  waybill route add alias --match to_application=Alias --to Audit
  waybill app subscribe Audit 'orders.*'
  waybill schedule add yearly Ticks tick --cron '0 0 1 6 *' --zone Europe/Berlin
  waybill schedule add paused Ticks never --every 1h
  waybill schedule pause paused
}

# The node far is frozen, so a message and the offer of a move are shipped and not confirmed.
write_stores() {
  local partition
  partition=$(first_partition_of old)
  stop Mill@old Mill@far Bakery@old Cases@old
  eventually prints '(waited.*){8}' queue peek Parts --json
  # A stream counts as read a minute after its reader has come to the end.
  while ((SECONDS < stream_read_at + 63)); do sleep 1; done
  waybill send Across@old arrived --broker unix:far.sock
  eventually prints arrived queue peek Across
  eventually prints '^$' queue peek Across@old --json --node far
  waybill backup out/far.backup --node far
  kill -STOP "${pid[far]}"
  waybill send Inbox@far shipped
  waybill partition move Parts "$partition" far --no-wait
  waybill backup out/old.backup
  stop old
  stop_children
  rm -f {old,far}/{LOG*,SPARE}
  cp -r old far out/
  configure old 'storage = "sqlite://old.sqlite"'
  waybill restore out/old.backup --config old.toml
  cp old.sqlite out/
}

{
  write_trimmed_result
  start_network
  write_calls
  write_streams
  write_runs
  write_sagas
  write_partitions
  write_queues
  write_payloads
  write_session
  write_settings
  write_stores
} >/dev/null

# These last only while a migration, a restore, an import of a partition, a compaction or an erasure is under way.
missing=$(python3 "$here/missing_kinds.py" out/*.backup)
[[ $missing == 'kMigration kRestored kStaged kSparseSegment kPayloadRelease kFormat1Timer' ]] ||
  fail "the stores lack these kinds of record: $missing"
rm -rf "$here/format_2"
cp -r out "$here/format_2"
