#!/usr/bin/env bash
# Runs the SMS vote sample on its eight nodes. Prints one line of JSON, and fails unless the count is exact.
#
#   ./dev bench vote [VOTES]
#
# The stores go under $TMPDIR, which should be on a disk.
set -euo pipefail

bin_dir=${1:?usage: vote.sh BIN_DIR [VOTES]}
exec "$(dirname "$0")/../../samples/vote/run.sh" "$bin_dir" "${2:-5000000}"
