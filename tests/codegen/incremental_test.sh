#!/usr/bin/env bash
# waybill_generate runs again when an imported file changes, and only then. Every path has a space.
# Usage: incremental_test.sh CMAKE GENERATOR PLUGIN
set -euo pipefail
cmake=$1 generator=$2 plugin=$3
here=$(cd "$(dirname "$0")" && pwd)
project=$(mktemp -d -t "waybill incremental XXXXXX")
trap 'rm -rf "$project"' EXIT
cd "$project"

fail() { echo "$1" >&2; exit 1; }
save_order() {
  echo "syntax = 'proto3'; import 'waybill/options.proto'; message Order { string id = 1 $1; }" \
    > "common types/an order.proto"
}
build() { "$cmake" --build "the build" --target generate; }
header="the build/shop_generated/the shop.waybill.h"

mkdir "my api" "common types"
cp "$here/incremental/CMakeLists.txt" .
echo "syntax = 'proto3'; import 'an order.proto'; service Shop { rpc Place(Order) returns (Order); }" \
  > "my api/the shop.proto"
save_order ""
"$cmake" -G "$generator" -S . -B "the build" "-DPLUGIN=$plugin" "-DWAYBILL=$here/../.."

[[ $(build) == *Generating* ]] || fail "the first build generated nothing"
[[ $(<"$header") != *KeyOfPlace* ]] || fail "the order has a key too early"
[[ $(build) != *Generating* ]] || fail "generated again though nothing changed"
save_order "[(waybill.field).key = true]"
build
[[ $(<"$header") == *KeyOfPlace* ]] || fail "the imported file's change was missed"
