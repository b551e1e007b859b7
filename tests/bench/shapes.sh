#!/usr/bin/env bash
# Measures calls of other shapes than those of `waybill bench`. Prints one line of JSON for each.
#
#   ./dev bench shapes [SHAPE...]
#
# The shapes are plain, tls, hops, keyed, stateful, 64KiB, 16MiB, applications, clients and bulk. The stores go
# under $TMPDIR, which should be on a disk.
set -euo pipefail

bin_dir=${1:?usage: shapes.sh BIN_DIR [SHAPE...]}
shapes=("${@:2}")
((${#shapes[@]} > 0)) || shapes=(plain tls hops keyed stateful 64KiB 16MiB applications clients bulk)

ulimit -n "$(ulimit -Hn)"
for shape in "${shapes[@]}"; do
  "$bin_dir/shapes_bench" "$shape"
done
