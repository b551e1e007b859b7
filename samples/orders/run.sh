#!/usr/bin/env bash
# Runs four orders on two brokers: one completes, two are refused, and one times out.
set -euo pipefail

if [[ $# -ne 1 || ! -x $1/waybill || ! -x $1/order_service ]]; then
  echo "usage: $0 BIN_DIR, the folder that holds waybill and order_service" >&2
  exit 2
fi
PATH=$(cd "$1" && pwd):$PATH
scratch=$(mktemp -d)
cp "$(dirname "$0")"/{waybill.toml,orders.proto} "$scratch"
cd "$scratch"
export WAYBILL_BROKER=unix:front.sock
declare -A pids

stop() {
  if kill "${pids[$1]:-}" 2>/dev/null; then wait "${pids[$1]}" || true; fi
  unset "pids[$1]"
}

# The services go first, so that they can say goodbye to their brokers.
clean_up() {
  for name in Shop Orders Stock Payment front depot; do stop "$name"; done
  rm -rf "$scratch"
}
trap clean_up EXIT

say() { printf '\n# %s\n' "$1"; }

# await NAME TEXT: prints the line with the text, once that process has written it.
await() {
  local deadline=$((SECONDS + 60))
  until grep -s -F -m 1 "$2" "$1.out"; do
    if ((SECONDS > deadline)) || ! kill -0 "${pids[$1]}" 2>/dev/null; then
      echo "The sample failed while it waited for \"$2\":" >&2
      cat ./*.out >&2
      exit 1
    fi
    sleep 0.05
  done
}

# start_service APPLICATION NODE
start_service() {
  order_service "$1" --broker "unix:$2.sock" >"$1.out" 2>&1 &
  pids[$1]=$!
}

# call SERVICE METHOD JSON
call() { waybill call "$1" "sample.$1/$2" "$3" --proto orders.proto --as Shop; }

# place ID LAMPS CENTS
place() {
  call Orders Place "{\"id\": \"$1\", \"items\": {\"item\": \"lamp\", \"count\": $2},
                      \"price\": {\"customer\": \"c-1\", \"cents\": $3}}" >/dev/null
  await Shop "$1: "
}

say 'Start two brokers and four applications.'
for node in depot front; do
  waybill broker --config waybill.toml --node $node --data $node-data 2>$node.out &
  pids[$node]=$!
  await $node 'listening on '
done
start_service Shop front
start_service Orders front
start_service Stock depot
start_service Payment depot

say 'There are 10 lamps, and the customer has 5000 cents.'
call Stock Restock '{"item": "lamp", "count": 10}'
call Payment Deposit '{"customer": "c-1", "cents": 5000}'

say 'Order 2 lamps for 3000 cents, 20 for 1000, and 3 for 4500.'
place order-1 2 3000
place order-2 20 1000
place order-3 3 4500

say 'Stop the payment service, and order 1 lamp for 1500 cents.'
stop Payment
place order-4 1 1500

say 'Start it again: it makes the late charge, then the refund. Only the first order is in the books.'
start_service Payment depot
call Stock Restock '{"item": "lamp"}'
call Payment Deposit '{"customer": "c-1"}'
