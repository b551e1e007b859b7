#!/usr/bin/env bash
# Writes the stores that check_store.sh opens. Run it once for each new format version, and commit the folder.
#
#   tests/compatibility/write_store.sh build/dev/bin tests/compatibility/format_N
set -euo pipefail

mkdir "$2"
kept=$(realpath "$2")
# shellcheck source=broker.sh
source "$(dirname "${BASH_SOURCE[0]}")/broker.sh" "$1"

configure 'data = "rocksdb"'
start_broker

# State, a schema, a result, an idempotency key and history.
order_service Stock 2>/dev/null &
service=$!
until waybill call Stock waybill.Instance/Ping '{}' &>/dev/null; do sleep 0.05; done
waybill call Stock sample.Stock/Restock '{"item": "bolt", "count": 12}' --idempotency-key once
kill "$service"
wait "$service"

# A run that some have left, a delayed message, and a paused queue.
printf 'first\nsecond\nthird\n' | waybill send Inbox --lines --key k
waybill receive Inbox --count 1
waybill send Inbox later --at 2120-01-01T00:00:00Z
waybill queue pause Inbox

# A dead letter; and a retrying message with another behind its key.
waybill app add Fragile --attempts 1
waybill send Fragile broken
waybill receive Fragile --count 1 --reject
waybill app add Slow --retry-first 36000d --retry-max 36000d
printf 'stuck\nbehind\n' | waybill send Slow --lines --key k
waybill receive Slow --count 1 --reject

# A node with a message on its way there, a route and a subscription.
waybill node add far --link old
waybill send Inbox@far travelling
waybill route add alias --match to_application=Alias --to Audit
waybill app add Audit --subscribe 'orders.*'

waybill backup "$kept/backup"
stop_broker
cp -r rocksdb "$kept/"
configure 'storage = "sqlite://store.sqlite"'
waybill restore "$kept/backup" --config waybill.toml
cp store.sqlite "$kept/"
