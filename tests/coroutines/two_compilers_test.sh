#!/bin/bash
# Usage: two_compilers_test.sh PROGRAM PROGRAM
# Each program has the same workflow, from another compiler. Each must replay the journal of the other.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

"$1" run > "$folder/first"
"$2" run > "$folder/second"
"$1" replay "$folder/second"
"$2" replay "$folder/first"
diff "$folder/first" "$folder/second"
