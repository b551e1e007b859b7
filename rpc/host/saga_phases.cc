// How a saga that another release has stored finds its phase.

#include <string>

#include "absl/strings/str_cat.h"
#include "google/protobuf/descriptor.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "waybill/builtin.pb.h"
#include "waybill/saga_step.h"

namespace waybill::internal {

absl::Status SagaRules::ResolvePhase(const std::string& key, SagaState& state) const {
  if (state.phase().empty()) return absl::OkStatus();
  const auto former = former_phase_names.find(state.phase());
  const google::protobuf::EnumValueDescriptor* value =
      phases->FindValueByName(former == former_phase_names.end() ? state.phase() : former->second);
  if (value == nullptr && state.phase_value().name() == state.phase())
    value = phases->FindValueByNumber(state.phase_value().number());
  if (value == nullptr) {
    return wire::AsHeld(absl::FailedPreconditionError(absl::StrCat(
        "the saga for key ", wire::Quoted(key), " is in the phase ", wire::Quoted(state.phase()), ", which ",
        phases->full_name(), " lacks in this release; it waits for a release that knows that phase")));
  }
  // Of several names for one number, the rules go by the first.
  state.set_phase(std::string(phases->FindValueByNumber(value->number())->name()));
  return absl::OkStatus();
}

void SagaRules::NotePhaseNumber(SagaState& state) const {
  const google::protobuf::EnumValueDescriptor* known = phases->FindValueByName(state.phase());
  if (known == nullptr) return;
  SagaState::PhaseValue& value = *state.mutable_phase_value();
  value.set_name(state.phase());
  value.set_number(known->number());
  value.set_type(std::string(phases->full_name()));
}

}  // namespace waybill::internal
