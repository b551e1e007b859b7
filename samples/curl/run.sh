#!/usr/bin/env bash
# Walks through the HTTP API with curl, against a broker and the mail service of its own.
set -euo pipefail

if [[ $# -ne 1 || ! -x $1/waybill || ! -x $1/mail_service ]]; then
  echo "usage: $0 BIN_DIR, the folder that holds waybill and mail_service" >&2
  exit 2
fi
PATH=$(cd "$1" && pwd):$PATH
scratch=$(mktemp -d)
cp "$(dirname "$0")/waybill.toml" "$scratch"
cd "$scratch"
broker='' service=''

clean_up() {
  for pid in $service $broker; do
    if kill "$pid" 2>/dev/null; then wait "$pid" || true; fi
  done
  rm -rf "$scratch"
}
trap clean_up EXIT

say() { printf '\n# %s\n' "$1"; }

# await TEXT COMMAND...: runs the command until it prints a line with the text, and prints that line.
await() {
  local deadline=$((SECONDS + 60)) text=$1
  shift
  until grep -F -m 1 "$text" <<<"$("$@")"; do
    if ((SECONDS > deadline)); then
      echo "The walk-through failed while it waited for \"$text\":" >&2
      cat ./*.log >&2
      exit 1
    fi
    sleep 0.05
  done
}

ask() { curl --silent --show-error --noproxy '*' "$api/$1" "${@:2}"; }

# show PATH [CURL_ARGUMENTS]: prints the request and its answer, and keeps the answer's first id in $id.
show() {
  local answer argument
  printf '$ curl %s' "$api/$1"
  for argument in "${@:2}"; do
    if [[ $argument == *[\ \"]* ]]; then printf " '%s'" "$argument"; else printf ' %s' "$argument"; fi
  done
  answer=$(ask "$@")
  printf '\n%s\n' "$answer"
  if [[ $answer =~ \"id\":\"([^\"]+) ]]; then id=${BASH_REMATCH[1]}; fi
}

start_service() {
  mail_service >>service.log 2>&1 &
  service=$!
}

touch broker.log
waybill broker --config waybill.toml --listen 127.0.0.1:0 --http 127.0.0.1:0 2>broker.log &
broker=$!
line=$(await 'listening on ' cat broker.log)
export WAYBILL_BROKER=${line##* }
line=$(await 'the HTTP API are at ' cat broker.log)
api=${line##* }/api/v1
start_service
await IsValidPhone ask services >/dev/null

say 'Call a direct method.'
show call/Mail/sample.Mail/IsValidPhone --json '{"number": "+15550100"}'

say 'A mistake is named.'
show call/Mail/sample.Mail/IsValidPhone --json '{"numbr": "+15550100"}'

say 'Stop the service. A persistent call is accepted all the same, and waits on disk.'
kill "$service" && wait "$service"
show call/Mail/sample.Mail/Render --json '{"text": "Invoice 7"}' -H 'waybill-wait: accepted'
show "trace/$id"

say 'Start the service, and wait for the result.'
start_service
show "results/$id?wait=1m"

say 'A one-way call that fails becomes a dead letter. Look at it, and drop it.'
show call/Mail/sample.Mail/SendSms --json '{"phone": "unknown", "text": "Hello"}'
await '"state":"dead"' ask "trace/$id" >/dev/null
show admin --json '{"list_dead": {"application": "Mail"}}'
show admin --json "{\"drop_dead\": {\"id\": \"$id\"}}"

say 'Send a raw message to another application, then subscribe that to a topic and publish.'
show send/Audit --json '{"login": "ops"}'
show admin --json '{"subscribe": {"application": "Audit", "pattern": "orders.*"}}'
show publish/orders.paid --json '{"order": 7}'

say 'Send twice with one idempotency key. Both answers name the same message. Then cancel it.'
show send/Audit --json '{"login": "dev"}' -H 'Idempotency-Key: login-8'
show send/Audit --json '{"login": "dev"}' -H 'Idempotency-Key: login-8'
show "cancel/$id" -X POST

say "Queue a task through FireAndForget's API."
show enqueue --json '{"Data": {"MessageType": "Text", "Data": {"phone": "+15550100", "text": "Shipped!"}}}'
await 'Shipped!' cat service.log
