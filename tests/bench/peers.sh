#!/usr/bin/env bash
# Runs Waybill beside Redis Streams, RabbitMQ, NATS, plain gRPC, Restate and dd. It prints a table of medians and
# one of ratios, and fails if a ratio misses what it must reach.
#
#   ./dev bench peers [ROUNDS] [ROW...]
#
# A round of all rows takes over a minute, and there are 5 by default.
#
#   With a target:  persistent direct persistent-lone direct-lone transient-lone large connections results http
#   targets:        all of those
#   Without:        grpc backlog
#   variants:       the direct workloads on a Unix socket, inline, and on the gRPC transport
#   others:         RabbitMQ, NATS JetStream and gRPC without a broker, on the first four workloads
#
# WAYBILL_BENCH_SCALE multiplies the numbers of calls: 0.01 only shows that the rows run. Each run's figures and a
# chart go to peers.jsonl and peers.svg in the build folder. The servers keep their data under $TMPDIR, which should
# be on a disk. All run in a network namespace that has only loopback, since Restate would otherwise reach outside.
set -euo pipefail

bin_dir=$(realpath "${1:?usage: peers.sh BIN_DIR [ROUNDS] [ROW...]}")
shift
rounds=5
if [[ ${1:-} =~ ^[0-9]+$ ]]; then
  rounds=$1
  shift
fi
sources=$(dirname "${BASH_SOURCE[0]}")/peers
results=$bin_dir/../peers
restate=$bin_dir/../restate

if (($# == 0)) || [[ " $* " =~ \ (http|targets)\  ]]; then "$sources/restate/install.sh" "$restate"; fi
ulimit -n "$(ulimit -H -n)"
PATH=$PATH:/usr/sbin unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh \
  "$bin_dir/contest" "$restate" "${WAYBILL_BENCH_SCALE:-1}" "$rounds" "$@" >"$results.jsonl"
python3 "$sources/report.py" "$results.svg" <"$results.jsonl"
