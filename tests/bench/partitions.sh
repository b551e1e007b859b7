#!/usr/bin/env bash
# Measures a partitioned application. Prints one line of JSON for each row, and fails if a row misses a target.
#
#   ./dev bench partitions [SCALE] [ROW...]
#
#   moves   a million keys of state grow from two nodes to four and shrink to three, at 2,000 calls a second
#   hops    the hops, commits and CPU time of a forwarded call, with two, four and eight nodes
#
# By default both run. SCALE is the share of the full size, such as 0.01. The stores go under $TMPDIR, which should be
# on a disk.
set -euo pipefail

bin_dir=${1:?usage: partitions.sh BIN_DIR [SCALE] [ROW...]}
exec "$bin_dir/partition_bench" "${@:2}"
