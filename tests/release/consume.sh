#!/usr/bin/env bash
# Builds and runs the starter project outside the checkout: against the Debian package, through CMake and
# through pkg-config, and with the last commit pulled in by FetchContent, whole and as the client alone.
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

# build_with_cmake PROJECT [CMAKE_FLAGS]
build_with_cmake() {
  cmake -S "$1" -B "$1/build" -G Ninja --log-level=WARNING "${@:2}"
  cmake --build "$1/build" --parallel "$(nproc)" >"$1/build.log" || { cat "$1/build.log" >&2 && return 1; }
}

# build_with_pkg_config PROJECT
build_with_pkg_config() {
  local flags program
  read -ra flags < <(pkg-config --cflags --libs waybill)
  mkdir "$1/build"
  protoc -I "$1" -I "$(pkg-config --variable=protodir waybill)" --plugin="$(pkg-config --variable=plugin waybill)" \
    --cpp_out "$1/build" --waybill_out "$1/build" "$1"/*.proto
  for program in caller service; do
    c++ -std=c++20 -I "$1/build" -o "$1/build/$program" "$1/$program.cc" "$1"/build/*.cc "${flags[@]}"
  done
}

# fetch_into PROJECT: has the project fetch Waybill, where it would find it.
fetch_into() {
  local project fetch
  fetch="include(FetchContent)
FetchContent_Declare(waybill GIT_REPOSITORY \"file://$checkout\" GIT_TAG $(git -C "$checkout" rev-parse HEAD))
FetchContent_MakeAvailable(waybill)"
  project=$(<"$1/CMakeLists.txt")
  echo "${project/find_package(waybill REQUIRED)/"$fetch"}" >"$1/CMakeLists.txt"
}

# run PROJECT WAYBILL_PROGRAM: a call waits for the service, and then one is answered.
run() {
  local line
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
grep -q 'MIT License' root/usr/share/doc/waybill/copyright
/usr/bin/python3 -B "$checkout/tests/guides/check_links.py" root/usr/share/doc/waybill
"$waybill" new Installed >/dev/null
# As a project that was written for release 0.1 may ask.
sed -i 's/find_package(waybill /&0.1 /' Installed/CMakeLists.txt
build_with_cmake Installed "-DCMAKE_PREFIX_PATH=$scratch/root/usr"
run Installed "$waybill"

echo "# Through pkg-config"
"$waybill" new Plain >/dev/null
PKG_CONFIG_PATH=$(dirname "$(find "$scratch/root" -name waybill.pc)") build_with_pkg_config Plain
run Plain "$waybill"

echo "# The client alone, through FetchContent"
"$waybill" new Alone >/dev/null
fetch_into Alone
build_with_cmake Alone -DCMAKE_UNITY_BUILD=ON -DWAYBILL_CLIENT_ONLY=ON -DCMAKE_DISABLE_FIND_PACKAGE_RocksDB=ON \
  --no-warn-unused-cli
run Alone "$waybill"

echo "# Through FetchContent"
"$waybill" new Fetched >/dev/null
fetch_into Fetched
# File by file, as CMake does by default. A unity build can hide a missing include.
build_with_cmake Fetched
run Fetched Fetched/build/_deps/waybill-build/bin/waybill
echo "All have run"
