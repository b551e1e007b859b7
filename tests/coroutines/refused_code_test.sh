#!/bin/bash
# Usage: refused_code_test.sh COMPILER FLAGS...
# Each line of refused_code.cc that ends in "// Refused: TEXT" must cause an error, and TEXT must be in one.
set -euo pipefail

[[ $("$1" -dumpversion) == 12* ]] || exit 77
source_file=$(dirname "$0")/refused_code.cc
if errors=$(LC_ALL=C "$@" -fsyntax-only "$source_file" 2>&1); then
  echo "it compiles" >&2
  exit 1
fi

refusals=$(grep -n '// Refused: ' "$source_file")
while IFS= read -r line; do
  if ! grep -q "refused_code.cc:${line%%:*}:" <<< "$errors" || ! grep -qF "${line##*// Refused: }" <<< "$errors"; then
    printf '%s\n\nnot refused: %s\n' "$errors" "$line" >&2
    exit 1
  fi
done <<< "$refusals"
