#!/usr/bin/env bash
# Persistent calls through a broker that stores in PostgreSQL. Prints the JSON of `waybill bench`.
#
#   ./dev bench postgresql [FLAGS OF waybill bench]
#
# It starts a server of its own, with PostgreSQL's default settings, on a free loopback port. The data goes
# under $TMPDIR, which should be on a disk.
set -euo pipefail

if [[ $# -lt 1 || ! -x $1/waybill ]]; then
  echo "usage: $0 BIN_DIR [FLAGS OF waybill bench], where BIN_DIR holds waybill" >&2
  exit 2
fi
programs=(/usr/lib/postgresql/*/bin/postgres)
PATH=$(cd "$1" && pwd):$(dirname "${programs[-1]}"):$PATH
shift
scratch=$(mktemp -d)
cd "$scratch"
server='' broker=''

stop() {
  if kill "-$1" "$2" 2>/dev/null; then wait "$2" || true; fi
}
trap 'stop TERM "$broker"; stop QUIT "$server"; rm -rf "$scratch"' EXIT

# await_line PID LOG TEXT: prints the line of the log that holds the text.
await_line() {
  local deadline=$((SECONDS + 60))
  until grep -s -m 1 "$3" "$2"; do
    if ((SECONDS > deadline)) || ! kill -0 "$1" 2>/dev/null; then
      cat "$2" >&2
      return 1
    fi
    sleep 0.05
  done
}

# PostgreSQL refuses to run as root.
unprivileged=()
if ((EUID == 0)); then
  chown nobody .
  unprivileged=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
fi
password=$(od -An -N16 -tx8 /dev/urandom | tr -d ' ')
echo "$password" >password
chown --reference=. password
port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
"${unprivileged[@]}" initdb --pgdata=data --username=waybill --pwfile=password --auth=scram-sha-256 \
  --encoding=UTF8 --locale=C >/dev/null
"${unprivileged[@]}" postgres -D data -h 127.0.0.1 -p "$port" --unix_socket_directories= 2>server.log &
server=$!
await_line "$server" server.log 'ready to accept connections' >/dev/null

printf '[broker]\nstorage = "postgresql://waybill:%s@127.0.0.1:%s/postgres"\n' "$password" "$port" >waybill.toml
waybill broker --config waybill.toml --listen 127.0.0.1:0 --http off 2>broker.log &
broker=$!
line=$(await_line "$broker" broker.log 'listening on ')
waybill bench --broker "${line##* }" "$@"
