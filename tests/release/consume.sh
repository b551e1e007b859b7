#!/usr/bin/env bash
# Builds and runs the starter project outside the checkout: against the Debian package, and with the last
# commit pulled in by FetchContent.
#
#   ./dev consume
#
# The package is unpacked in a scratch folder, so this changes nothing on the machine.
set -euo pipefail

package=$(realpath "${1:?usage: consume.sh PACKAGE}")
checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
cd "$scratch"
children=()
trap 'kill "${children[@]}" 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT

# await_line FILE TEXT: prints the line that holds the text.
await_line() {
  local deadline=$((SECONDS + 60))
  until grep -s -m 1 -F "$2" "$1"; do
    ((SECONDS < deadline)) || { cat "$1" >&2 && return 1; }
    sleep 0.05
  done
}

# build_and_run PROJECT WAYBILL_PROGRAM [CMAKE_FLAGS]: a call waits for the service, and then one is answered.
build_and_run() {
  local line
  cmake -S "$1" -B "$1/build" -G Ninja --log-level=WARNING "${@:3}"
  cmake --build "$1/build" --parallel "$(nproc)" | tail -n 1
  "$2" broker --data "$1/data" --listen 127.0.0.1:0 --http off 2>"$1/broker.log" &
  children+=($!)
  line=$(await_line "$1/broker.log" 'listening on ')
  export WAYBILL_BROKER=${line##* }
  # Its greeting fails, since the service does not run yet.
  { "$1/build/caller" "$1" || true; } | grep 'The note is on disk'
  "$1/build/service" >"$1/service.log" &
  children+=($!)
  await_line "$1/service.log" "$1 was here"
  "$1/build/caller" | grep 'Hello, world!'
}

echo "# From $(basename "$package")"
dpkg-deb --extract "$package" root
waybill=$scratch/root/usr/bin/waybill
"$waybill" broker --config root/etc/waybill/waybill.toml --check
"$waybill" new Installed >/dev/null
build_and_run Installed "$waybill" "-DCMAKE_PREFIX_PATH=$scratch/root/usr"

echo "# Through FetchContent"
"$waybill" new Fetched >/dev/null
fetch="include(FetchContent)
FetchContent_Declare(waybill GIT_REPOSITORY \"file://$checkout\" GIT_TAG $(git -C "$checkout" rev-parse HEAD))
FetchContent_MakeAvailable(waybill)"
project=$(<Fetched/CMakeLists.txt)
echo "${project/find_package(waybill REQUIRED)/"$fetch"}" >Fetched/CMakeLists.txt
build_and_run Fetched Fetched/build/_deps/waybill-build/bin/waybill -DCMAKE_UNITY_BUILD=ON
echo "Both have run"
