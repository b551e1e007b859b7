#!/usr/bin/env bash
# Plants one-line faults in a copy of the core's source, and fails unless the simulation catches each.
#
#   tests/simulation/mutations.sh BUILD_DIR [NAMES]   tries every fault, or those named
#   tests/simulation/mutations.sh --check             only checks that each fault still fits the source
#
# `simulate` and `simulated_partitions_test` must be built in BUILD_DIR, with Ninja. All faults go into one copy of each,
# in BUILD_DIR/mutations, and an environment variable turns one of them on. So each changed file is compiled once.
set -euo pipefail

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
readonly ROOT MAX_SEEDS=300 SECONDS_PER_SEED=120
readonly PROGRAMS=(simulate simulated_partitions_test)

names=()
declare -A files=() patterns=() replacements=() tests=()

fail() {
  echo "mutations: $1" >&2
  exit 1
}

# fault NAME FILE PATTERN REPLACEMENT: the pattern is plain text that occurs once in the file, which is no header.
# In the replacement, @ is the pattern, and FAULT is true while this fault is on.
fault() {
  names+=("$1")
  files[$1]=$ROOT/broker/core/$2 patterns[$1]=$3 replacements[$1]=$4
}

fault receipt-before-commit clients/intake.cc \
  'batch.rule() == wire::TRANSIENT ?' 'FAULT || @'
fault landing-before-commit protocol/link_receiver.cc \
  'deps_.effects.after_commit' '(FAULT ? deps_.effects.immediate : @)'
fault delivery-before-commit application/queue_dispatcher.cc \
  'entry->needed_commit)' 'FAULT ? 0 : @'
fault keyed-delivery-before-last-outcome application/queue_dispatcher.cc \
  '!entry->key().empty() && !entry->run_work' '!FAULT && @'
fault client-mark-not-checked clients/intake.cc \
  '!lane.mark.IsRepeat(sequence)' '(FAULT || @)'
fault link-mark-not-checked protocol/link_receiver.cc \
  'shipment.sequence() == mark + 1' 'FAULT || @'
fault key-turn-passed-during-retry queue/queue.cc \
  'BlockKey(detached->key());' 'FAULT ? LeaveKey(*detached) : @'
fault failed-attempt-commits-its-sends application/application.cc \
  'Sanitize(outcome,' 'if (FAULT && outcome.verdict() == wire::Outcome::RETRY) { context_.CommitEffects(outcome, ""); } @'
fault undo-not-checked application/queue_dispatcher.cc \
  'UndoGate::MustCheck(entry)' '!FAULT && @'
fault suspect-blocks-all-others application/queue_dispatcher.cc \
  'for (Entry* suspect =' 'if (FAULT && queue_.FrontSuspect() && context_.instances.AnyHolds()) { return; } @'
fault rate-ignored application/limiter.cc \
  'next > now' '!FAULT && @'
fault max-running-ignored application/limiter.cc \
  'running >= rule.max_running' '!FAULT && @'
fault tenant-keeps-its-turn queue/fifo_scheduler.cc \
  '++fifo.started_in_turn < fifo.weight' 'FAULT || @'
fault key-ignores-its-fifo queue/key_placement.cc \
  'found == last_positions_.end() ||' 'FAULT || @'
fault disk-budget-ignored routing/router.cc \
  'deps_.disk.AllowsNewMessage(' 'FAULT || @'
fault purge-empties-every-queue admin/message_scanner.cc \
  'name, selection.cursor()' 'FAULT ? "" : @'

# partition_fault TEST NAME FILE PATTERN REPLACEMENT: that test of simulated_partitions_test must catch it.
partition_fault() {
  tests[$2]=$1
  fault "${@:2}"
}

partition_fault ASenderWaitsForItsCalls sender-switches-without-marker partitions/partition_router.cc \
  'SendMarker(number, 0);' \
  'FAULT ? (partition.set_send_to(partition.owner()), partition.set_send_epoch(partition.epoch()), partition.set_switching(false), context_.OnChanged()) : @'
partition_fault ALateSender new-sender-does-not-flush partitions/partition_flush.cc \
  '!context_.record.must_flush() ||' 'FAULT || @'
partition_fault KeepEveryPromise changed-state-stays-behind partitions/partition_sender.cc \
  'transfer().phase() == Transfer::OFFER) return false;' 'FAULT || @'
partition_fault TakesAlongWhatWasStored pause-misses-new-records partitions/record_finder.cc \
  'void(keys_.insert(key))' 'FAULT ? void() : @'
partition_fault EndsAlthoughTheFullQueue relay-holds-up-the-pause partitions/partition_router_room.cc \
  'std::ranges::none_of(relays, has_passed)' 'FAULT || @'
partition_fault LimitsWhatARelay relay-passes-every-limit partitions/partition_router_room.cc \
  'HeldBytes() < *held' 'FAULT || @'
partition_fault ItsLateParts called-off-move-raises-alarm partitions/partition_map.cc \
  'partition.mutable_overtaken()' 'if (!FAULT) @'
partition_fault GoesOnAfterAResume resume-drops-a-waiting-move partitions/partition_sender.cc \
  'offered_while_paused_ != context_.application().queue().is_paused()' '(!FAULT && @)'

check_patterns() {
  local name count status=0
  for name in "${names[@]}"; do
    count=$(grep -oF -- "${patterns[$name]}" "${files[$name]}" | wc -l) || true
    ((count != 1)) || continue
    echo "$name: ${files[$name]} has \"${patterns[$name]}\" $count times, not once; update $0" >&2
    status=1
  done
  return "$status"
}

copy_of() { echo "$WORK/source/${1#"$ROOT"/}"; }

plant_faults() {
  local name file copy text replacement
  for name in "${chosen[@]}"; do
    file=${files[$name]}
    copy=$(copy_of "$file")
    mkdir -p "$(dirname "$copy")"
    { echo '#include "tests/simulation/mutation.h"' && cat "$file"; } >"$copy"
  done
  for name in "${chosen[@]}"; do
    copy=$(copy_of "${files[$name]}")
    text=$(<"$copy")
    replacement=${replacements[$name]//FAULT/"waybill::simulation::IsMutationOn(\"$name\")"}
    replacement=${replacement//@/"${patterns[$name]}"}
    echo "${text/"${patterns[$name]}"/"$replacement"}" >"$copy"
  done
}

# Prints what to compile in place of a source, which may be a unity source. Prints nothing if it has no fault.
mutated_source() {
  local source=$1 name file text
  [[ ! -f $(copy_of "$source") ]] || { copy_of "$source" && return; }
  text=$(<"$source")
  for name in "${chosen[@]}"; do
    file=${files[$name]}
    text=${text//"\"$file\""/"\"$(copy_of "$file")\""}
  done
  [[ $text != "$(<"$source")" ]] || return 0
  echo "$text" >"$WORK/${source##*/}"
  echo "$WORK/${source##*/}"
}

# Repeats the build's own commands for the changed sources, and links with a copy of the core's library.
build_mutant() {
  local commands command object source program library=broker/core/libwaybill_core.a
  mapfile -t commands < <(ninja -t commands simulate)
  cp "$library" "$WORK/core.a"
  for command in "${commands[@]}"; do
    [[ $command =~ \ -o\ ([^ ]*/waybill_core\.dir/[^ ]*)\ -c\ (.*)$ ]] || continue
    object=${BASH_REMATCH[1]}
    source=$(mutated_source "${BASH_REMATCH[2]}")
    [[ -n $source ]] || continue
    command=${command% -c *}
    echo "Compiling $source" >&2
    sh -c "${command//"$object"/"$WORK/${object##*/}"} -c $source"
    ar r "$WORK/core.a" "$WORK/${object##*/}"
  done
  for program in "${PROGRAMS[@]}"; do
    command=$(ninja -t commands "$program" | grep -F " -o bin/$program " | tail -n 1)
    command=${command//"$library"/"$WORK/core.a"}
    sh -c "${command/" -o bin/$program "/" -o $WORK/$program "}"
  done
}

# simulate FAULT SEED
simulate() { WAYBILL_MUTATION=$1 timeout "$SECONDS_PER_SEED" "$WORK/simulate" "$2" 1 2>&1; }

# run_test FAULT TEST
run_test() {
  WAYBILL_MUTATION=$1 timeout "$SECONDS_PER_SEED" "$WORK/simulated_partitions_test" --gtest_filter="*.$2*" 2>&1
}

try_partition_fault() {
  local name=$1 output
  run_test none "${tests[$name]}" >/dev/null || fail "${tests[$name]} fails without any fault"
  output=$(run_test "$name" "${tests[$name]}") || true
  [[ $output == *"[  FAILED  ]"* ]] || { echo "$name: NOT CAUGHT" && return 1; }
  echo "$name: caught by ${tests[$name]}"
}

# Only a broken promise counts, not a crash or a hang, and only in a seed that passes without the fault.
try_fault() {
  local name=$1 seed output
  [[ -z ${tests[$name]:-} ]] || { try_partition_fault "$name"; return; }
  for ((seed = 0; seed < MAX_SEEDS; ++seed)); do
    output=$(simulate "$name" "$seed") && continue
    [[ $output == "seed $seed "* ]] || continue
    simulate none "$seed" >/dev/null || fail "seed $seed fails without any fault"
    echo "$name: caught by ${output%%$'\n'*}"
    return 0
  done
  echo "$name: NOT CAUGHT in $MAX_SEEDS seeds"
  return 1
}

(($# > 0)) || fail "usage: mutations.sh BUILD_DIR [NAMES], or mutations.sh --check"
check_patterns
[[ $1 != --check ]] || exit 0

chosen=("${@:2}")
((${#chosen[@]} > 0)) || chosen=("${names[@]}")
for name in "${chosen[@]}"; do
  [[ -n ${files[$name]:-} ]] || fail "no fault \"$name\"; there are: ${names[*]}"
done
for name in "${PROGRAMS[@]}"; do
  [[ -x $1/bin/$name ]] || fail "build $name in $1 first"
done
cd "$1"
readonly WORK=$PWD/mutations
rm -rf "$WORK"
plant_faults
build_mutant

missed=0
for name in "${chosen[@]}"; do try_fault "$name" || ((++missed)); done
((missed == 0)) || fail "the simulation missed $missed of ${#chosen[@]} faults"
echo "The simulation caught all ${#chosen[@]} faults"
