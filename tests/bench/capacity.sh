#!/usr/bin/env bash
# Measures a broker's memory, threads and disk use under large loads. Prints one line of JSON for each row,
# and fails if a row misses a target.
#
#   ./dev bench capacity [SCALE] [ROW...]
#
# The rows are queued, delayed, blocked, keyed-20, keyed-10000, retrying, dead-letters, find, fairness, tenants,
# schedules, webhooks and fan-out; by default all run.
# SCALE is the share of the full size, such as 0.01. The targets are for the full size: a small backlog
# misses those for the disk, because of the store's fixed costs.
#
# The store goes under $TMPDIR, which should be on a disk, and takes about 4 GB at full size.
set -euo pipefail

bin_dir=${1:?usage: capacity.sh BIN_DIR [SCALE] [ROW...]}
# Each webhook and each subscriber takes descriptors.
ulimit -n "$(ulimit -H -n)"
exec "$bin_dir/capacity_bench" "${@:2}"
