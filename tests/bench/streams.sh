#!/usr/bin/env bash
# Measures direct streams. Prints one line of JSON for each row, and fails if a row misses its target.
#
#   ./dev bench streams [SCALE]
#
#   rate    256-byte replies in a second through a broker, and with plain gRPC without one
#   memory  how much 1 GB to a slow reader, across two hops, raises each process's memory
#
# SCALE multiplies the amounts; it is 1 by default.
set -euo pipefail

bin_dir=${1:?usage: streams.sh BIN_DIR [SCALE]}
status=0
for row in rate memory; do
  "$bin_dir/streams_bench" "$row" "${2:-1}" || status=1
done
exit "$status"
