#!/usr/bin/env bash
# Messages that a TransactionalRouter moves in a second, with batches of 250 and of 1, as a JSON array.
# Each run has a fresh broker, whose data is under $TMPDIR: point that at the disk to measure.
set -euo pipefail

if [[ $# -lt 1 || $# -gt 2 || ! -x $1/waybill || ! -x $1/router_bench ]]; then
  echo "usage: $0 BIN_DIR [MESSAGES], where BIN_DIR holds waybill and router_bench" >&2
  exit 2
fi
PATH=$(cd "$1" && pwd):$PATH
messages=${2:-100000}
scratch=$(mktemp -d)
cd "$scratch"
broker=''

stop_broker() {
  if kill "$broker" 2>/dev/null; then wait "$broker" || true; fi
  broker=''
}
trap 'stop_broker; rm -rf "$scratch"' EXIT

# measure BATCH_SIZE: writes BATCH_SIZE.json.
measure() {
  waybill broker --listen 127.0.0.1:0 --data "data-$1" 2>"$1.log" &
  broker=$!
  local line deadline=$((SECONDS + 60))
  until line=$(grep -s -m 1 'listening on ' "$1.log"); do
    if ((SECONDS > deadline)) || ! kill -0 "$broker" 2>/dev/null; then
      cat "$1.log" >&2
      exit 1
    fi
    sleep 0.05
  done
  WAYBILL_BROKER=${line##* } router_bench "$1" "$messages" >"$1.json"
  stop_broker
}

measure 250
measure 1
printf '[%s,\n %s]\n' "$(<250.json)" "$(<1.json)"
