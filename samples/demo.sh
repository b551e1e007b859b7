#!/usr/bin/env bash
# Shows a call surviving an offline service and a killed broker.
set -euo pipefail

if [[ $# -ne 1 || ! -x $1/waybill || ! -x $1/mail_client || ! -x $1/mail_service ]]; then
  echo "usage: $0 BIN_DIR, the folder that holds waybill, mail_client and mail_service" >&2
  exit 2
fi
PATH=$(cd "$1" && pwd):$PATH
scratch=$(mktemp -d)
cd "$scratch"
broker='' service=''

# The service goes first, so that it can say goodbye to the broker.
clean_up() {
  for pid in $service $broker; do
    if kill "$pid" 2>/dev/null; then wait "$pid" || true; fi
  done
  rm -rf "$scratch"
}
trap clean_up EXIT

say() { printf '\n# %s\n' "$1"; }

show() {
  printf '$ %s\n' "$*"
  "$@"
}

# await TEXT FILE PID: prints the line with the text, once the process has written it to the file.
await() {
  local deadline=$((SECONDS + 60))
  until grep -s -F -m 1 "$1" "$2"; do
    if ((SECONDS > deadline)) || ! kill -0 "$3" 2>/dev/null; then
      echo "The demo failed while it waited for \"$1\":" >&2
      cat ./*.log >&2
      exit 1
    fi
    sleep 0.05
  done
}

# start_broker LOG
start_broker() {
  waybill broker --listen 127.0.0.1:0 2>"$1" &
  broker=$!
  local line
  line=$(await 'listening on ' "$1" "$broker")
  export WAYBILL_BROKER=${line##* }
  echo "listening on $WAYBILL_BROKER"
}

say 'Start a broker.'
start_broker first.log

say 'Call the mail service, which is not running.'
show mail_client +15550100 Shipped!
show waybill find

say 'Kill the broker with SIGKILL, and start it again.'
{ kill -KILL "$broker" && wait "$broker"; } 2>/dev/null || true
start_broker second.log

say 'Start the mail service.'
mail_service >service.log 2>&1 &
service=$!
await 'SMS from Shop to +15550100: Shipped!' service.log "$service"

say 'The call has arrived.'
