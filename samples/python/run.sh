#!/usr/bin/env bash
# Puts two brokers between an ordinary Python gRPC client and server, and then mixes in C++.
set -euo pipefail

if [[ $# -ne 1 || ! -x $1/waybill || ! -x $1/mail_client || ! -x $1/mail_service ]]; then
  echo "usage: $0 BIN_DIR, the folder that holds waybill, mail_client and mail_service" >&2
  exit 2
fi
PATH=$(cd "$1" && pwd):$PATH
here=$(cd "$(dirname "$0")" && pwd)
# Debian's python3-grpcio and python3-grpc-tools serve this interpreter.
python=${PYTHON:-/usr/bin/python3}
scratch=$(mktemp -d)
cd "$scratch"
export PYTHONPATH=$scratch
declare -A running

# start NAME COMMAND...: its output goes to NAME.log.
start() {
  "${@:2}" >"$1.log" 2>&1 &
  running[$1]=$!
}

stop() {
  local pid=${running[$1]}
  unset "running[$1]"
  kill "$pid" && wait "$pid"
}

# The services go first, so that they can say goodbye to their broker.
clean_up() {
  for name in skeleton first second edge hub; do
    if [[ -v running[$name] ]]; then stop "$name" || true; fi
  done
  rm -rf "$scratch"
}
trap clean_up EXIT

say() { printf '\n# %s\n' "$1"; }

# await COMMAND...: runs it until it succeeds, and prints what it then wrote.
await() {
  local deadline=$((SECONDS + 60)) output
  until output=$("$@" 2>&1); do
    if ((SECONDS > deadline)); then
      printf 'The sample gave up on "%s": %s\n' "$*" "$output" >&2
      cat ./*.log >&2
      exit 1
    fi
    sleep 0.1
  done
  echo "$output"
}

address_in() { await grep -m 1 'listening on ' "$1" | sed 's/.*listening on //'; }

start_broker() {
  start "$1" waybill broker --config network.toml --node "$1" --data "$1" --listen 127.0.0.1:0
}

client() {
  echo "\$ mail_client.py EDGE $*"
  "$python" "$here/mail_client.py" "$edge" "$@"
}

"$python" -m grpc_tools.protoc -I "$here/../mail" -I "$here/../../protos" -I /usr/include \
  --python_out . --grpc_python_out . mail.proto waybill/options.proto

say 'Start the Python server and two brokers. The client dials the edge broker, and works as before.'
start first "$python" "$here/mail_server.py" 0
server=$(address_in first.log)
sed "s/127.0.0.1:50051/$server/" "$here/network.toml" >network.toml
start_broker hub
hub=$(address_in hub.log)
echo "address = \"$hub\"" >>network.toml
start_broker edge
edge=$(address_in edge.log)
await client check +15550100

say 'Stop the server. A call now fails, as it would without the brokers.'
stop first
if client send +15550100 lost 2>&1; then exit 1; fi

say 'With metadata, the calls are kept on disk.'
durable=(-m waybill-delivery=persistent -m waybill-wait=accepted -m waybill-key=+15550100)
client "${durable[@]}" send +15550100 one two three

say 'Start the server again. They all run, in order.'
start second "$python" "$here/mail_server.py" "${server##*:}"
await grep -q three second.log >/dev/null
grep texts second.log

say 'A C++ proxy calls the Python server.'
echo '$ mail_client +15550101'
WAYBILL_BROKER=$edge mail_client +15550101
await grep Welcome second.log

say 'Replace the Python server with a C++ skeleton. The same Python client calls that.'
stop second
start skeleton mail_service --broker "$hub"
client -m waybill-delivery=persistent -m waybill-wait=result send +15550102 four
grep SMS skeleton.log
