#!/usr/bin/env bash
# Installs a build in a scratch folder. Each link of its manual must resolve, and find_package() must accept it for
# a project that asks for an earlier release.
#
#   check_installation.sh CMAKE BUILD_DIR
set -euo pipefail

cmake=$1
build=$(realpath "$2")
tests=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
# shellcheck source=processes.sh
source "$tests/release/processes.sh"
enter_scratch_folder

DESTDIR=$scratch/root "$cmake" --install "$build" --prefix /usr >install.log
/usr/bin/python3 -B "$tests/guides/check_links.py" root/usr/share/doc/waybill
grep -rqF '](../../../../include/waybill/workflow.h)' root/usr/share/doc/waybill/docs ||
  fail "the manual does not link to the installed headers"

# is_found VERSION: the real version file decides. The package's own file is left empty, since it needs a compiler.
is_found() {
  echo "find_package(waybill $1 REQUIRED PATHS \"$scratch/package\" NO_DEFAULT_PATH)" >find.cmake
  "$cmake" -P find.cmake
}

mkdir package
find root -name waybillConfigVersion.cmake -exec cp {} package \;
touch package/waybillConfig.cmake
for version in 0.1 0.1.0 0.2; do is_found "$version" || fail "a project for release $version does not find this one"; done
! is_found 99 2>refusal.log || fail "a project for a later release finds this one"
