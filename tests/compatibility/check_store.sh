#!/usr/bin/env bash
# Opens a copy of a store that write_store.sh has written, and finds everything in it.
#
#   check_store.sh BIN_DIR FORMAT_FOLDER rocksdb|backup|sqlite
set -euo pipefail

kept=$(realpath "$2")
# shellcheck source=broker.sh
source "$(dirname "${BASH_SOURCE[0]}")/broker.sh" "$1"

# expect PATTERN ARGUMENTS...: runs waybill, whose output must match once its lines are joined by spaces.
expect() {
  local output
  output=$(waybill "${@:2}" | paste -sd ' ')
  [[ $output =~ $1 ]] || { echo "waybill ${*:2} printed \"$output\", and not $1" >&2 && return 1; }
}

configure 'data = "rocksdb"'
case $3 in
  rocksdb) cp -r "$kept/rocksdb" . ;;
  backup) waybill restore "$kept/backup" --config waybill.toml ;;
  sqlite) cp "$kept/store.sqlite" . && configure 'storage = "sqlite://store.sqlite"' ;;
esac
start_broker

expect '"available": ?"12"' state show Stock bolt
expect '"available":"12"' call Stock sample.Stock/Restock '{"item": "bolt", "count": 12}' --idempotency-key once
expect 'Stock +handled' find --idempotency-key once

expect 'paused.*second.*paused.*third.*delayed.*later' queue peek Inbox --json
waybill queue resume Inbox
expect '^second third$' receive Inbox --count 2

expect 'exhausted' dead list Fragile
waybill dead retry Fragile
expect '^broken$' receive Fragile --count 1
expect 'retrying.*stuck' queue peek Slow --json
waybill cancel "$(waybill find --key k | awk '$3 == "retrying" { print $1 }')"
expect '^behind$' receive Slow --count 1

expect 'link_down.*travelling' queue peek Inbox@far --json
waybill send Alias routed
waybill publish orders.placed published
expect '^routed published$' receive Audit --count 2
stop_broker
