#!/usr/bin/env bash
# Runs an SMS vote on eight nodes: two receive the votes, four count them and two confirm them.
set -euo pipefail

if [[ $# -lt 1 || $# -gt 2 || ! -x $1/waybill || ! -x $1/vote_service || ! -x $1/vote_show ]]; then
  echo "usage: $0 BIN_DIR [VOTES], where BIN_DIR holds waybill, vote_service and vote_show" >&2
  exit 2
fi
PATH=$(cd "$1" && pwd):$PATH
votes=${2:-200000}
scratch=$(mktemp -d)
started=()
declare -A address

# The newest goes first, so that each service can say goodbye to its broker.
clean_up() {
  for pid in "${started[@]}"; do
    if kill "$pid" 2>/dev/null; then wait "$pid" || true; fi
  done
  rm -rf "$scratch"
}
trap clean_up EXIT
cp "$(dirname "$0")/network.toml" "$scratch"
cd "$scratch"

# start LOG TEXT COMMAND...: returns once the command has written the text.
start() {
  local log=$1 text=$2 deadline=$((SECONDS + 60))
  "${@:3}" >"$log" 2>&1 &
  started=("$!" "${started[@]}")
  until grep -qsF "$text" "$log"; do
    if ((SECONDS > deadline)) || ! kill -0 "${started[0]}" 2>/dev/null; then
      echo "\"${*:3}\" did not start:" >&2
      cat "$log" >&2
      exit 1
    fi
    sleep 0.05
  done
}

start_broker() {
  start "$1.log" 'listening on ' waybill broker --config network.toml --node "$1" --data "$1" --listen 127.0.0.1:0
  address[$1]=$(sed -n 's/.*listening on //p' "$1.log")
  echo "$1 listens on ${address[$1]}" >&2
}

start_service() {
  WAYBILL_BROKER=${address[$1]} start "$1.service.log" 'serving' vote_service "${1%-*}"
}

for node in count-{1..4}; do
  start_broker "$node"
  start_service "$node"
  printf '\n[[node]]\nname = "%s"\naddress = "%s"\n' "$node" "${address[$node]}" >>network.toml
done
for node in confirm-{1,2}; do
  start_broker "$node"
  start_service "$node"
done
for node in receive-{1,2}; do
  start_broker "$node"
done

# In the background, so that a signal need not wait for it.
vote_show "$votes" "${address[receive-1]}" "${address[receive-2]}" &
started=("$!" "${started[@]}")
wait "$!"
