#!/usr/bin/env bash
# Measures a broker's memory, restart time and disk use under three large backlogs. Prints one line of JSON
# for each.
#
#   ./dev bench capacity [SCALE [SCENARIO...]]
#
# SCALE is the share of the full size, such as 0.01. The scenarios are queued, delayed and blocked. The
# store goes under $TMPDIR, which should be on a disk, and takes about 4 GB at full size.
set -euo pipefail

bin_dir=${1:?usage: capacity.sh BIN_DIR [SCALE [SCENARIO...]]}
scale=${2:-1}
scenarios=("${@:3}")
((${#scenarios[@]} > 0)) || scenarios=(queued delayed blocked)

for scenario in "${scenarios[@]}"; do
  "$bin_dir/capacity_bench" "$scenario" "$scale"
done
