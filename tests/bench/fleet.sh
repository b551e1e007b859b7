#!/usr/bin/env bash
# A hub sends to a fleet of which half is offline, and then that half returns. Prints one line of JSON, and
# fails unless every shop gets every message once and in order.
#
#   ./dev bench fleet [SHOPS [MESSAGES_EACH]]
#
# The hub is a process of its own, whose store goes under $TMPDIR. The shops share one process and keep their
# messages in memory.
set -euo pipefail

bin_dir=${1:?usage: fleet.sh BIN_DIR [SHOPS [MESSAGES_EACH]]}
# Each shop takes some twenty descriptors.
ulimit -n "$(ulimit -H -n)"
exec "$bin_dir/fleet_bench" "${2:-200}" "${3:-5000}"
