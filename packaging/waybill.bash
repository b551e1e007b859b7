# shellcheck shell=bash
# Completes waybill's commands and flags in bash.
_waybill() {
  mapfile -t COMPREPLY < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F _waybill waybill
