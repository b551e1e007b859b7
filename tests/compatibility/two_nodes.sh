# shellcheck shell=bash
# For the scripts of format 2, whose network has the nodes old and far. Puts the programs of the folder $1 on the
# path, and moves to a scratch folder.

PATH=$(realpath "$1"):$PATH
# shellcheck source=../release/processes.sh
source "$(dirname "${BASH_SOURCE[0]}")/../release/processes.sh"
enter_scratch_folder
export WAYBILL_BROKER=unix:old.sock
declare -A pid

# configure NODE LINE...: the lines go into [broker]. Nothing lapses for a hundred years.
configure() {
  {
    printf '%s\n' '[broker]' "node = \"$1\"" 'http = "off"' "${@:2}"
    printf 'keep_%s = "36000d"\n' results idempotency_keys history sessions undo_records ended_sagas ended_runs \
      early_signals
    printf '[[node]]\nname = "old"\naddress = "unix:old.sock"\nlinks = ["far"]\n'
    printf '[[node]]\nname = "far"\naddress = "unix:far.sock"\n'
    printf '[[application]]\nname = "%s"\n' Across Audit Bakery Cases Fair Inbox Large Mill Quiet Ticks
    printf '[[application]]\nname = "Parts"\npartitions = 4\nnodes = ["old", "far"]\n'
  } >"$1.toml"
}

# start_node NODE COMMAND...
start_node() {
  rm -f "$1.log"
  start "$1.log" "${@:2}"
  pid[$1]=$!
  eventually grep -q 'listening on ' "$1.log"
}

# start_service NODE APPLICATION STAMP
start_service() {
  start "$2@$1.log" env WAYBILL_BROKER="unix:$1.sock" format_2_service "$2" "$3"
  pid[$2@$1]=$!
}

# stop NAME...: nodes, and services as APPLICATION@NODE.
stop() {
  local name
  for name; do
    kill "${pid[$name]}"
    wait "${pid[$name]}" || fail "$name did not stop cleanly"
  done
}

# prints PATTERN ARGUMENTS...: whether waybill succeeds, and its output matches once its lines are joined by spaces.
prints() {
  local output
  output=$(timeout 60 waybill "${@:2}" | paste -sd ' ') || return
  [[ $output =~ $1 ]] || { echo "waybill ${*:2} printed \"$output\", and not $1" >&2 && return 1; }
}

# job NAME [COUNT [NOTE]]: a request as JSON.
job() {
  printf '{"name": "%s", "count": %d, "note": "%s"}' "$1" "${2:-0}" "${3:-}"
}

# A payload that is stored apart from its message.
large_payload() {
  seq 4000 | paste -sd ,
}

has_no_move() {
  prints '^(\{"partition":[0-9],"node":"[a-z]+","epoch":"?[0-9]+"?\} ?){4}$' partition list Parts --json
}
