#!/usr/bin/env bash
# Runs Waybill beside Redis Streams, RabbitMQ, NATS and plain gRPC, and prints a table of medians.
#
#   ./dev bench peers [ROUNDS]
#
# A round takes about a minute, and there are 5 by default. Each run's figures and a chart go to peers.jsonl and
# peers.svg in the build folder. The servers keep their data under $TMPDIR, which should be on a disk.
set -euo pipefail

bin_dir=${1:?usage: peers.sh BIN_DIR [ROUNDS]}
results=$bin_dir/../peers
"$bin_dir/contest" "${2:-5}" >"$results.jsonl"
python3 "$(dirname "${BASH_SOURCE[0]}")/peers/report.py" "$results.svg" <"$results.jsonl"
