#!/usr/bin/env bash
# isolated.sh PROGRAM.py [ARGS]: runs a program of this folder in namespaces of its own. It has no network but
# the one that it makes, and all its processes and mounts end with it. The machines' users need real root.
set -euo pipefail

as_root=()
((EUID == 0)) || as_root=(sudo '--preserve-env=TMPDIR,WAYBILL_BENCH_SCALE')
# The shell stays as process 1, and reaps orphans.
# shellcheck disable=SC2016
exec "${as_root[@]}" unshare --net --mount --pid --fork --kill-child --mount-proc \
  bash -c 'PATH=$PATH:/usr/sbin /usr/bin/python3 -B -u "$@"; exit $?' isolated \
  "$(dirname "${BASH_SOURCE[0]}")/$1" "${@:2}"
