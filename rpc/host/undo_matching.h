#pragma once

#include <span>
#include <vector>

#include "waybill/context.h"
#include "waybill/saga_step.h"

namespace waybill::internal {

// Decides which of a saga step's sends each of its undos belongs to. Both lists are in the order in which the
// rule made them. The result has an entry for each undo, which is null if nothing went to its address.
//
// An undo takes a send to its own address: first one with its key, and a request before a plain send. Equal
// candidates are paired in order. If there are more of them than undos, an undo takes the last one before it,
// or else the first after it. If there are fewer, the undos that are left share a send.
std::vector<Context::Sent*> MatchUndos(std::span<const StepUndo> undos, std::span<Context::Sent> sends);

}  // namespace waybill::internal
