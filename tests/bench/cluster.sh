#!/usr/bin/env bash
# Persistent calls on a node of three machines, beside a RabbitMQ quorum queue on three nodes. It prints the medians
# of three rounds, and fails unless Waybill's rate is twice RabbitMQ's.
#
#   ./dev bench cluster
#
# The machines are network namespaces, set up by `waybill cluster init`, so it needs root. Calls have 256 bytes, with
# 1,024 in flight. Waybill uses TLS on every connection. RabbitMQ uses none, and its clients are on the machine that
# declared the queue. WAYBILL_BENCH_SCALE multiplies the numbers of calls. The data goes under $TMPDIR, which should be
# on a disk.
set -euo pipefail

exec "$(dirname "${BASH_SOURCE[0]}")/../cluster/isolated.sh" bench.py "${1:?usage: cluster.sh BIN_DIR}"
