# shellcheck shell=bash
# For the two scripts beside it: puts the programs of the folder $1 on the path, and moves to a scratch folder.

PATH=$(realpath "$1"):$PATH
scratch=$(mktemp -d)
cd "$scratch" || exit
broker=''
trap 'jobs -p | xargs -r kill 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT

# configure LINE: writes waybill.toml, with that line to name the store. Nothing lapses while Waybill lives.
configure() {
  printf '[broker]\nnode = "old"\n%s\n' "$1" >waybill.toml
  printf '%s = "36000d"\n' keep_results keep_idempotency_keys keep_history >>waybill.toml
}

start_broker() {
  local line
  rm -f broker.log
  waybill broker --config waybill.toml --listen 127.0.0.1:0 --http off 2>broker.log &
  broker=$!
  until line=$(grep -s -m 1 'listening on ' broker.log); do
    kill -0 "$broker" 2>/dev/null || { cat broker.log >&2 && return 1; }
    sleep 0.05
  done
  export WAYBILL_BROKER=${line##* }
}

stop_broker() {
  kill "$broker"
  wait "$broker"
}
