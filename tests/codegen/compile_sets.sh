#!/usr/bin/env bash
# Generates and compiles code for third-party schemas, with Waybill's warnings as errors.
# Usage: compile_sets.sh DIR [BUILD]
#   DIR    Each of its sub-folders is one set of .proto files, and that set's import folder.
#   BUILD  A build folder in which protoc-gen-waybill is built. Default: build/dev.
set -euo pipefail
[[ $# -ge 1 && -d $1 ]] || { echo "usage: $0 DIR [BUILD]" >&2; exit 2; }
repository=$(cd "$(dirname "$0")/../.." && pwd)
build=${2:-$repository/build/dev}
plugin=$build/bin/protoc-gen-waybill
[[ -x $plugin ]] || { echo "$plugin is not built" >&2; exit 2; }
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Compiles a set's sources and mocks as one unit. Only protoc's own headers count as system headers.
compile() {
  find "$1/ours" \( -name '*.waybill.cc' -o -name '*.waybill_mock.h' \) -printf '#include "%P"\n' |
    sort > "$1/all.cc"
  "${CXX:-c++}" -std=c++20 -fsyntax-only -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion \
    -Werror -I "$1/ours" -I "$repository/rpc/include" -isystem "$1/messages" -isystem "$build/protos" "$1/all.cc"
}

generate() {
  local out=$1
  shift
  protoc "--plugin=$plugin" "--cpp_out=$out/ours" "--waybill_out=mocks:$out/ours" "$@" &&
    (cd "$out/ours" && find . -name '*.pb.h' -exec cp --parents -t ../messages {} + && find . -name '*.pb.*' -delete)
}

passed=0 failed=0
for set in "$1"/*/; do
  name=$(basename "$set")
  out=$scratch/$name
  mkdir -p "$out/ours" "$out/messages"
  mapfile -d '' protos < <(find "$set" -name '*.proto' -print0 | sort -z)
  inputs=("--proto_path=$set" "--proto_path=$repository/protos" "${protos[@]}")
  if ! protoc "--descriptor_set_out=$out/set" "${inputs[@]}" 2> "$out/errors"; then
    echo "skipped $name, which protoc cannot parse: $(tail -n 1 "$out/errors")"
  elif generate "$out" "${inputs[@]}" && compile "$out"; then
    echo "ok      $name (${#protos[@]} files)"
    passed=$((passed + 1))
  else
    echo "FAILED  $name"
    failed=$((failed + 1))
  fi
done
[[ $passed -gt 0 && $failed -eq 0 ]]
