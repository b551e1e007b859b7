#!/usr/bin/env bash
# Opens a copy of the stores that write_format_2.sh has written, and uses everything in them.
#
#   check_format_2.sh BIN_DIR rocksdb|backup|sqlite
set -euo pipefail

kept=$(realpath "$(dirname "${BASH_SOURCE[0]}")/format_2")
# shellcheck source=two_nodes.sh
source "$(dirname "${BASH_SOURCE[0]}")/two_nodes.sh" "$1"

id_of() {
  sed -n "s/^$1 //p" "$kept/ids"
}

# has_state ADDRESS NAME COUNT NOTE
has_state() {
  prints "\"count\":$3,\"note\":\"$4\"" call "$1" mill.Mill/Grind "$(job "$2")"
}

# fails_with PATTERN ARGUMENTS...
fails_with() {
  ! waybill "${@:2}" 2>refusal.log || fail "this has succeeded: waybill ${*:2}"
  expect "$1" cat refusal.log
}

check_calls() {
  prints '"count":12' state show Mill wheat --json
  prints '"count":12' call Mill mill.Mill/Grind "$(job wheat 12)" --idempotency-key once
  has_state Mill wheat 12 ''
  prints 'Mill +handled' find --idempotency-key once
  prints '"count":7' result "$(id_of unfetched)"
  fails_with results_size result "$(id_of trimmed)"
  prints unseen dead list Mill --id "$(id_of unseen)"
  fails_with 'a wrong job' result "$(id_of unseen)"
  waybill dead retry --id "$(id_of dead)"
  eventually has_state Mill rye 7 edited
}

check_streams() {
  local name
  for name in unread_stream read_stream far_stream; do
    prints '^[^ ]*"count":1,.*"count":2,.*"count":3,"note":"attempt 1"}$' stream "$(id_of "$name")"
  done
  prints '^[^ ]*"count":2,"note":"attempt 1"} [^ ]*"count":3,"note":"attempt 2"} [^ ]*"count":4,"note":"attempt 2"}$' \
    stream "$(id_of open_stream)" --after 1
}

# The stamp "then" can come only from the journal, and a count that is too high from a step that ran again.
check_runs() {
  prints '"count":2,"note":"then"' result "$(id_of sleeping)"
  has_state Mill sleeping 2 ''
  prints '"count":4,"note":"then"' result "$(id_of held)"
  waybill call Bakery mill.Bakery/Approve "$(job waiting)"
  prints '"count":3,"note":"then"' result "$(id_of waiting)"
  prints '"count":3,"note":"then"' result "$(id_of joined)"
  prints '"count":5,"note":"now"' call Bakery mill.Bakery/Bake "$(job early 5 signal)"
  prints '"count":1,"note":"then"' call Bakery mill.Bakery/Bake "$(job ended 1)" --idempotency-key baked
  prints 'completed.*start Bake.*Grind.*stamp' workflow show Bakery ended
  fails_with burnt result "$(id_of failed)"
  has_state Mill failed 1 undone
}

check_sagas() {
  prints 'closed +completed' saga ended Cases --key closed
  eventually has_state Mill timed 1 undone
  # The undo follows its request, although the route has gone.
  waybill saga compensate Cases --key open
  eventually has_state Mill@far open 1 undone
}

check_partitions() {
  local key
  eventually has_no_move
  for key in {1..8}; do has_state Parts "part-$key" "$key" waited; done
  [[ $(waybill partition list Parts | grep -c far) == 2 ]] || fail "the move has not ended at far"
}

check_queues() {
  prints 'paused.*second.*paused.*third.*delayed.*later' queue peek Inbox --json
  waybill queue resume Inbox
  prints '^second third$' receive Inbox --count 2
  eventually prints '"reason":"expired".*"expired"' dead list Inbox --json
  waybill receive Large --count 1 | cmp - <(seq 500 | paste -sd ,)
  waybill receive Copy1 --count 1 | cmp - <(large_payload)
  waybill receive Copy16 --count 1 | cmp - <(large_payload)
  prints '^arrived$' receive Across --count 1
  prints '^$' queue peek Across --json
  prints '^debounced$' receive Quiet --count 1
  prints '^urgent (a1 b1 a2 b2|b1 a1 b2 a2) low$' receive Fair --count 6
  prints '^shipped$' receive Inbox --count 1 --broker unix:far.sock

  prints 'exhausted.*"holds_key":true|"holds_key":true.*exhausted' dead list Fragile --json
  waybill dead retry Fragile
  prints '^broken held$' receive Fragile --count 2
  prints 'retrying.*stuck' queue peek Slow --json
  waybill cancel "$(waybill find Slow --key k | awk '$3 == "retrying" { print $1 }')"
  prints '^behind$' receive Slow --count 1
  waybill queue resume Freed
  prints '^freed$' receive Freed --count 1
}

check_settings() {
  prints '"rate":"100/s"' app list --json
  waybill send Alias routed
  waybill publish orders.placed published
  prints '^connected routed published$' receive Audit --count 3
  # Of all the firings since 2020, the last is made up for.
  prints '^tick$' receive Ticks --count 1
  prints '^$' queue peek Ticks --json
  prints '^2021-05-31T22:00' schedule next yearly --from 2021-01-01T00:00:00Z --count 1
  prints '"paused":true' schedule show paused --json
}

configure old 'data = "old"'
configure far 'data = "far"'
case $2 in
  rocksdb) cp -r "$kept/old" "$kept/far" . ;;
  backup) for node in old far; do waybill restore "$kept/$node.backup" --config "$node.toml"; done ;;
  sqlite) cp -r "$kept/old.sqlite" "$kept/far" . && configure old 'storage = "sqlite://old.sqlite"' ;;
  *) fail "no such kind of store: $2" ;;
esac
for node in far old; do start_node "$node" waybill broker --config "$node.toml"; done
for application in Mill@old Mill@far Parts@old Parts@far Bakery@old Cases@old; do
  start_service "${application#*@}" "${application%@*}" now
done

check_calls
check_streams
check_runs
check_sagas
check_partitions
check_queues
check_settings
[[ $2 != rocksdb ]] || prints '"alarms":\[\]' status --json
stop {Mill,Parts}@{old,far} Bakery@old Cases@old old far
