# shellcheck shell=bash
# For the scripts beside it: starts processes, and checks what commands print.

children=()

fail() {
  echo "${0##*/}: $1" >&2
  exit 1
}

# start LOG COMMAND...
start() {
  "${@:2}" >"$1" 2>&1 &
  children+=($!)
}

stop_children() {
  ((${#children[@]} > 0)) || return 0
  kill -KILL "${children[@]}" || true
  wait "${children[@]}" || true
  children=()
} 2>/dev/null

clean_up() {
  local status=$?
  stop_children
  ((status == 0)) || tail -n 20 -- *.log >&2 || true
  rm -rf "$scratch"
}

# eventually COMMAND...
eventually() {
  local deadline=$((SECONDS + 60))
  until "$@" >attempt.log 2>&1; do
    ((SECONDS < deadline)) || fail "this never succeeded: $*"
    sleep 0.05
  done
}

# expect PATTERN COMMAND...: the command succeeds, and its output matches.
expect() {
  local output
  output=$("${@:2}") || fail "this failed: ${*:2}"
  [[ $output =~ $1 ]] || fail "${*:2} printed \"$output\", which does not match $1"
}

# Moves to a scratch folder, which goes at the end, with every process that `start` has started.
enter_scratch_folder() {
  unset WAYBILL_BROKER WAYBILL_TRANSPORT WAYBILL_TOKEN WAYBILL_CA WAYBILL_CERT WAYBILL_KEY
  scratch=$(mktemp -d)
  cd "$scratch" || exit
  trap clean_up EXIT
}
