#!/usr/bin/env bash
# Tests this build together with release 0.1, as real processes: each release's programs against the other's
# broker, on TCP and on a Unix socket, and links between the two releases' brokers. Then it runs rolling_upgrade.sh.
#
#   ./dev previous
#
# Release 0.1 comes from the repository's history. It is built once, unoptimised, in the folder `previous` beside
# BIN_DIR.
set -euo pipefail

readonly RELEASE_COMMIT=fc95c28
readonly LINES_SENT=2000

new=$(realpath "${1:?usage: previous_release.sh BIN_DIR}")
checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
previous=$(dirname "$new")/previous/$RELEASE_COMMIT
declare -A bin=([old]=$previous/build/bin [new]=$new)

# shellcheck source=processes.sh
source "$checkout/tests/release/processes.sh"

build_previous() {
  if [[ ! -d $previous/source ]]; then
    git -C "$checkout" cat-file -e "$RELEASE_COMMIT^{commit}" ||
      fail "this clone lacks commit $RELEASE_COMMIT; try git fetch --unshallow"
    mkdir -p "$previous/unpacking"
    git -C "$checkout" archive "$RELEASE_COMMIT" | tar -x -C "$previous/unpacking"
    mv "$previous/unpacking" "$previous/source"
  fi
  [[ -f $previous/build/build.ninja ]] ||
    cmake -S "$previous/source" -B "$previous/build" --preset dev --log-level=WARNING \
      -DCMAKE_CXX_FLAGS_RELEASE='-O0 -DNDEBUG' -DWAYBILL_WERROR=OFF -DWAYBILL_CONSOLE=OFF -DWAYBILL_SQL=OFF \
      -DWAYBILL_CONNECTOR=OFF
  cmake --build "$previous/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    --target waybill mail_service mail_client
}

# The load of the rolling upgrade, with the generator and the library of release 0.1.
build_previous_counter() {
  local sources=$checkout/tests/release program=${bin[old]}/upgrade_counter out=$previous/counter flags
  [[ $program -nt $sources/counter.cc && $program -nt $sources/counter.proto ]] && return
  read -ra flags < <(pkg-config --cflags --libs grpc++ protobuf absl_statusor absl_random_random)
  mkdir -p "$out"
  protoc -I "$sources" -I "$previous/source/protos" --plugin="${bin[old]}/protoc-gen-waybill" \
    --cpp_out "$out" --waybill_out "$out" counter.proto
  c++ -std=c++20 -o "$program" -I "$out" -I "$previous/source/rpc/include" -I "$previous/build/protos" \
    -I "$previous/build/rpc/generated" "$sources/counter.cc" "$out"/*.cc \
    -Wl,--start-group "$previous"/build/{rpc,protos}/*.a -Wl,--end-group "${flags[@]}"
}

# write_settings SERVICE_NODE
write_settings() {
  cat >waybill.toml <<END
[[application]]
name = "Mail"
nodes = ["$1"]

[[application]]
name = "Inbox"
nodes = ["$1"]

[[application]]
name = "Audit"
nodes = ["$1"]
subscribe = ["orders.*"]
END
}

# start_broker RELEASE NODE LISTEN: sets `address`.
start_broker() {
  start "$2.log" "${bin[$1]}/waybill" broker --config waybill.toml --node "$2" --data "$2" --listen "$3" --http off
  eventually grep -q 'listening on ' "$2.log"
  address=$(sed -n 's/.*listening on //p' "$2.log")
}

# These run `waybill` on the side of the caller, and on that of the service.
as_caller() {
  WAYBILL_BROKER=$caller_broker timeout 60 "$caller_bin/waybill" "$@"
}

as_service() {
  WAYBILL_BROKER=$service_broker timeout 60 "$service_bin/waybill" "$@"
}

check_typed_calls() {
  local id
  expect 'on disk' env WAYBILL_BROKER="$caller_broker" "$caller_bin/mail_client" +15550100 'sent while offline'
  start mail.log "$service_bin/mail_service" --broker "$service_broker"
  eventually grep -q 'SMS from Shop to +15550100: sent while offline' mail.log
  eventually as_caller call Mail waybill.Instance/Ping

  expect '"valid": ?true' as_caller call Mail sample.Mail/IsValidPhone '{"number": "+15550100"}'
  ! as_caller call Mail sample.Mail/SendSms '{"phone": "x"}' --delivery direct 2>refusal.log ||
    fail "a call that its handler refused has succeeded"
  expect 'a phone number is' cat refusal.log
  expect . as_caller call Mail sample.Mail/SendSms '{"phone": "+1", "text": "in memory"}' --delivery transient
  eventually grep -q 'in memory' mail.log

  # The reply is "[page]", in Base64.
  expect W3BhZ2Vd as_caller call Mail sample.Mail/Render '{"text": "page"}'
  expect W3BhZ2Vd as_caller call Mail sample.Mail/Render '{"text": "page"}' --delivery transient
  id=$(as_caller call Mail sample.Mail/Render '{"text": "page"}' --no-wait --idempotency-key once)
  expect W3BhZ2Vd as_caller result "$id"
  expect "^$id\$" as_caller call Mail sample.Mail/Render '{"text": "page"}' --no-wait --idempotency-key once
  expect handled as_caller trace "$id"
}

# check_lines APPLICATION COMMAND...: many messages at once all arrive, in order.
check_lines() {
  seq "$LINES_SENT" | as_caller "${@:2}" --lines >ids.txt
  as_service receive "$1" --count "$LINES_SENT" >received.txt
  seq "$LINES_SENT" | cmp - received.txt || fail "$1 did not get the lines of: ${*:2}"
}

check_raw_messages() {
  check_lines Inbox send Inbox
  check_lines Inbox send Inbox --delivery transient
  check_lines Inbox send Inbox --key one
  check_lines Audit publish orders.paid

  head -c 2000000 /dev/urandom >large.bin
  expect . as_caller send Inbox <large.bin
  as_service receive Inbox --count 1 >received.bin
  echo | cat large.bin - | cmp - received.bin || fail "a large message has changed"

  start inbox.log "$service_bin/waybill" receive Inbox --broker "$service_broker" --reply pong
  eventually as_caller send Inbox ping --request
  expect '^pong$' as_caller send Inbox ping --request
}

# check_filters FLAGS...: the old node that the flags lead to refuses a filter that it would ignore.
check_filters() {
  local waybill=${bin[new]}/waybill
  eventually "$waybill" dead drop Inbox "$@"
  "$waybill" dead drop Inbox --error 'another error' "$@" 2>refusal.log && fail "an old node took a filter"
  grep -q 'older release' refusal.log || fail "an old node's refusal of a filter does not say why"
}

# begin TITLE
begin() {
  stop_children
  echo "$1"
  cd "$(mktemp -d "$scratch/XXX")"
}

# check_programs CALLER BROKER SERVICE LISTEN: the first three are `old` or `new`.
check_programs() {
  local delivery
  begin "$1 caller, $2 broker, $3 service, on $4"
  write_settings local
  start_broker "$2" local "$4"
  caller_bin=${bin[$1]} caller_broker=$address service_bin=${bin[$3]} service_broker=$address
  check_typed_calls
  [[ $2 == new ]] || check_filters --broker "$address"
  check_raw_messages
  [[ $1 == "$3" ]] || return 0
  # It fails unless each call is handled exactly once.
  for delivery in persistent transient direct; do
    expect calls_per_second as_caller bench --broker "$address" --delivery "$delivery" --calls 1000 --in-flight 128
  done
}

# check_link DIALLING LISTENING SERVICE_NODE: the first two are releases, and the last is `edge`, which dials, or `hub`.
check_link() {
  local caller_node=edge
  [[ $3 == hub ]] || caller_node=hub
  local -A release=([edge]=$1 [hub]=$2) broker
  begin "$1 broker dials $2 broker; ${release[$caller_node]} calls ${release[$3]}"
  write_settings "$3"
  printf '[[node]]\nname = "edge"\nlinks = ["hub"]\n[[node]]\nname = "hub"\n' >>waybill.toml
  start_broker "$2" hub 127.0.0.1:0
  broker[hub]=$address
  echo "address = \"$address\"" >>waybill.toml
  start_broker "$1" edge 127.0.0.1:0
  broker[edge]=$address
  caller_bin=${bin[${release[$caller_node]}]} caller_broker=${broker[$caller_node]}
  service_bin=${bin[${release[$3]}]} service_broker=${broker[$3]}
  check_typed_calls
  [[ ${release[$3]} == new ]] || check_filters --broker "$caller_broker" --node "$3"
  check_raw_messages
}

build_previous >&2
build_previous_counter >&2
enter_scratch_folder

for listen in 127.0.0.1:0 unix:broker.sock; do
  check_programs old new old "$listen"
  check_programs new old new "$listen"
done
check_programs old new new 127.0.0.1:0
check_programs new new old 127.0.0.1:0
for service_node in hub edge; do
  check_link old new "$service_node"
  check_link new old "$service_node"
done
stop_children
"$checkout/tests/release/rolling_upgrade.sh" "${bin[old]}" "${bin[new]}"
echo "This build works with release 0.1"
