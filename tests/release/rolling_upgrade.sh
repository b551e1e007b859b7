#!/usr/bin/env bash
# Upgrades a network from release 0.1 under load, a node at a time, by the steps of docs/guides/upgrade-from-0.1.md.
#
#   rolling_upgrade.sh OLD_BIN_DIR NEW_BIN_DIR [NODE NODE NODE]
#
# The nodes are a, b and c, in a line, and the last arguments give their order. A caller at a sends numbered calls to
# Counter at c, which sends each on to Mirror at a. Both refuse a number that is not the next of its key. Each node
# also has a backlog, delayed messages and dead letters. `./dev previous` runs this.
set -euo pipefail

readonly BACKLOG=2000
readonly DEAD_LETTERS=20
readonly NODES=(a b c)

(($# == 2 || $# == 5)) || { echo "usage: rolling_upgrade.sh OLD_BIN_DIR NEW_BIN_DIR [NODE NODE NODE]" >&2 && exit 2; }
declare -A bin=([old]=$(realpath "$1") [new]=$(realpath "$2"))
order=("${@:3}")
((${#order[@]} > 0)) || order=(b c a)
declare -A address pid

# shellcheck source=processes.sh
source "$(dirname "${BASH_SOURCE[0]}")/processes.sh"

# at RELEASE NODE ARGUMENTS...: runs that release's `waybill` against the node.
at() {
  WAYBILL_BROKER=${address[$2]} timeout 60 "${bin[$1]}/waybill" "${@:3}"
}

# write_settings NODE: a node dials the next one, whose address is known by then.
write_settings() {
  local node
  cat <<END
[broker]
node = "$1"
data = "$1.data"
http = "off"

[[application]]
name = "Counter"
nodes = ["c"]
[[application]]
name = "Mirror"
nodes = ["a"]
[[application]]
name = "Fragile"
retry = { attempts = 1 }
END
  printf '[[application]]\nname = "%s"\n' Backlog Later Soon
  for node in "${NODES[@]}"; do
    printf '[[node]]\nname = "%s"\n' "$node"
    [[ $node != b ]] || echo 'links = ["a", "c"]'
    [[ -z ${address[$node]:-} ]] || echo "address = \"${address[$node]}\""
  done
}

# start_node RELEASE NODE
start_node() {
  start "$2.$1.log" "${bin[$1]}/waybill" broker --config "$2.toml" --listen "${address[$2]:-127.0.0.1:0}"
  pid[$2]=$!
  eventually grep -q 'listening on ' "$2.$1.log"
  address[$2]=$(sed -n 's/.*listening on //p' "$2.$1.log")
}

# start_counter RELEASE NODE APPLICATION|load [ARGUMENT]
start_counter() {
  start "$3.$1.log" env WAYBILL_BROKER="${address[$2]}" "${bin[$1]}/upgrade_counter" "${@:3}"
  pid[$3]=$!
}

# stop PID
stop() {
  kill -TERM "$1"
  wait "$1" || fail "a process did not stop cleanly"
}

# has_lines COUNT COMMAND...
has_lines() {
  [[ $("${@:2}" | wc -l) == "$1" ]]
}

# fill NODE: sends from node a what is to wait there through the upgrade.
fill() {
  seq "$BACKLOG" | at old a send "Backlog@$1" --lines --key one >/dev/null
  seq "$DEAD_LETTERS" | at old a send "Fragile@$1" --lines >/dev/null
  at old "$1" receive Fragile --count "$DEAD_LETTERS" --reject >/dev/null
  at old "$1" send Later tomorrow --delay 24h >/dev/null
  at old "$1" queue peek Later --json | grep -o '"due_at": *"[^"]*"' >"$1.due"
  eventually has_lines "$BACKLOG" at old "$1" queue peek Backlog --json --limit unlimited
}

has_reports() {
  kill -0 "${pid[load]}" || return 0
  (($(wc -l <load.old.log) >= $1))
}

# under_load TITLE COMMAND...: runs the command, and waits until calls that were made after it have their results.
under_load() {
  local first
  first=$(($(wc -l <load.old.log) + 1))
  "${@:2}"
  expect . at old a call Counter upgrade.Counter/Read '{"key": "key-0"}'
  eventually has_reports $(($(wc -l <load.old.log) + 4))
  kill -0 "${pid[load]}" || fail "the load has failed"
  echo "$1: the slowest call took $(tail -n "+$first" load.old.log | cut -d ' ' -f 4 | sort -n | tail -n 1) ms"
}

# upgrade_node NODE: the guide's steps. Some messages become due meanwhile.
upgrade_node() {
  expect 'backed up' at old "$1" backup "$1.backup"
  expect 'migrates to format 2' "${bin[new]}/waybill" broker --config "$1.toml" --check
  seq 10 | at old "$1" send Soon --lines --key one --delay 500ms >/dev/null
  stop "${pid[$1]}"
  start_node new "$1"
  eventually is_healthy "$1"
}

# is_healthy NODE: it runs the new release, reaches every node, and has no alarm.
is_healthy() {
  local status
  status=$(at new "$1" status --json | tr -d ' ')
  [[ $status != *'"version":"0.1.'* && $status == *'"alarms":[]'* && $status != *'"up":false'* ]] &&
    [[ $(at new "$1" node list --json | grep -c '"reachable": *true') == "${#NODES[@]}" ]]
}

# upgrade_service NODE APPLICATION
upgrade_service() {
  local old=${pid[$2]}
  start_counter new "$1" "$2"
  stop "$old"
}

# expect_numbers RELEASE NODE APPLICATION COUNT: the queue has just the numbers up to COUNT, in order.
expect_numbers() {
  at "$1" "$2" receive "$3" --count "$4" | cmp - <(seq "$4") || fail "$3 at $2 has other messages than were sent"
  has_lines 0 at "$1" "$2" queue peek "$3" --json || fail "$3 at $2 has more messages than were sent"
}

# check_stored NODE
check_stored() {
  expect_numbers new "$1" Backlog "$BACKLOG"
  expect_numbers new "$1" Soon 10
  at new "$1" queue peek Later --json | grep -o '"due_at": *"[^"]*"' | cmp - "$1.due" || fail "a due time has changed"
  has_lines "$DEAD_LETTERS" at new "$1" dead list --json || fail "$1 has other dead letters than before"
  at new "$1" dead retry Fragile >/dev/null
  expect_numbers new "$1" Fragile "$DEAD_LETTERS"
  is_healthy "$1" || fail "$1 has an alarm, or has lost a link"
}

# go_back NODE: the guide's way back. The other nodes stay as they are.
go_back() {
  stop "${pid[$1]}"
  timeout 60 "${bin[old]}/waybill" broker --config "$1.toml" --listen 127.0.0.1:0 2>refusal.log &&
    fail "release 0.1 has opened a migrated store"
  expect 'format' cat refusal.log
  mv "$1.data" "$1.migrated"
  expect 'restored' "${bin[old]}/waybill" restore "$1.backup" --config "$1.toml"
  rm "$1.old.log"
  start_node old "$1"
  expect_numbers old "$1" Backlog "$BACKLOG"
  seq 10 | at new a send "Backlog@$1" --lines --key one >/dev/null
  expect_numbers old "$1" Backlog 10
}

enter_scratch_folder
for node in c b a; do
  write_settings "$node" >"$node.toml"
  start_node old "$node"
done
start_counter old c Counter
start_counter old a Mirror
eventually at old a call Counter waybill.Instance/Ping
for node in "${NODES[@]}"; do fill "$node"; done

start_counter old a load stop
eventually test -s load.old.log
under_load "Before the upgrade" true
for node in "${order[@]}"; do under_load "Upgrading node $node" upgrade_node "$node"; done
under_load "Upgrading Counter" upgrade_service c Counter
under_load "Upgrading Mirror" upgrade_service a Mirror
touch stop
wait "${pid[load]}" || fail "the load has failed"
echo "Each ran once and in order, on both ends: $(sed -n 's/^exact: //p' load.old.log)"

for node in "${NODES[@]}"; do check_stored "$node"; done
go_back c
echo "The rolling upgrade has lost, doubled and reordered nothing"
