#!/usr/bin/env bash
# Measures workflows. Prints one line of JSON for each row, and fails if a row misses a target.
#
#   ./dev bench workflows [SCALE] [ROW...]
#
#   rate       workflows of three committed steps, started and awaited over HTTP, beside Restate
#   steps      the cost of the steps up to number 10,000 of one run, against those from number 10
#   sleeping   the memory of the broker and of the service with a million sleeping runs
#
# By default all run. SCALE is the share of the full size, such as 0.01. The targets are for the full size: fewer
# sleeping runs do not fill the service's cache.
#
# The stores go under $TMPDIR, which should be on a disk. All runs in a network namespace that has only loopback, since
# Restate would otherwise reach outside.
set -euo pipefail

bin_dir=$(realpath "${1:?usage: workflows.sh BIN_DIR [SCALE] [ROW...]}")
shift
restate=$bin_dir/../restate

if [[ " $* " == *" rate "* || ! " $* " =~ \ (steps|sleeping)\  ]]; then
  "$(dirname "${BASH_SOURCE[0]}")/peers/restate/install.sh" "$restate"
fi
ulimit -n "$(ulimit -H -n)"
PATH=$PATH:/usr/sbin exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh \
  "$bin_dir/workflow_bench" "$restate" "$@"
