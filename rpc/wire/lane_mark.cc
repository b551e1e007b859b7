#include "rpc/wire/lane_mark.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"

namespace waybill::wire {
namespace {

// Far above any credit, so that only a sender that never confirms gets here.
constexpr uint64_t kMaxUnconfirmed = 65'536;

}  // namespace

absl::Status LaneMark::Begin(const Batch& batch) {
  const uint64_t known = std::max(state_.sequence(), batch.confirmed());
  if (batch.first_sequence() <= batch.confirmed() || batch.first_sequence() - 1 > known ||
      batch.first_sequence() > std::numeric_limits<int64_t>::max()) {
    return absl::InvalidArgumentError(
        absl::StrCat("a batch starts at ", batch.first_sequence(), " in a lane that stands at ", known));
  }
  if (batch.first_sequence() - batch.confirmed() + batch.messages_size() > kMaxUnconfirmed) {
    return absl::InvalidArgumentError("a batch goes past its lane's credit");
  }
  state_.set_sequence(known);
  auto& exceptions = *state_.mutable_exceptions();
  exceptions.erase(exceptions.begin(), std::ranges::find_if(exceptions, [&](const Exception& exception) {
                     return exception.last() > batch.confirmed();
                   }));
  return absl::OkStatus();
}

const Exception* LaneMark::ExceptionAt(uint64_t sequence) const {
  const auto found =
      std::partition_point(state_.exceptions().begin(), state_.exceptions().end(),
                           [&](const Exception& exception) { return exception.last() < sequence; });
  return found != state_.exceptions().end() && found->first() <= sequence ? &*found : nullptr;
}

void LaneMark::Refuse(Status refusal) {
  Exception* last = LastException();
  if (last != nullptr && last->has_refusal() && last->refusal().code() == refusal.code() &&
      last->refusal().message() == refusal.message()) {
    Accept();
    return last->set_last(state_.sequence());
  }
  *AddException().mutable_refusal() = std::move(refusal);
}

void LaneMark::RecordDuplicate(const Id& original, uint32_t subscribers) {
  Exception& exception = AddException();
  *exception.mutable_original() = original;
  exception.set_subscribers(subscribers);
}

void LaneMark::AcceptEvent(uint32_t subscribers) {
  Exception* last = LastException();
  if (last == nullptr || last->kind_case() != Exception::KIND_NOT_SET || last->subscribers() != subscribers) {
    return AddException().set_subscribers(subscribers);
  }
  Accept();
  last->set_last(state_.sequence());
}

Exception* LaneMark::LastException() {
  if (state_.exceptions().empty()) return nullptr;
  Exception& last = *state_.mutable_exceptions()->rbegin();
  return last.last() == state_.sequence() ? &last : nullptr;
}

Exception& LaneMark::AddException() {
  Accept();
  Exception& exception = *state_.add_exceptions();
  exception.set_first(state_.sequence());
  exception.set_last(state_.sequence());
  return exception;
}

void LaneMark::FillReceipt(const Batch& batch, Receipt& receipt) const {
  receipt.set_lane(batch.lane());
  receipt.set_sequence(batch.first_sequence() + batch.messages_size() - 1);
  for (const Exception& exception : state_.exceptions()) {
    if (exception.last() >= batch.first_sequence() && exception.first() <= receipt.sequence()) {
      *receipt.add_exceptions() = exception;
    }
  }
}

}  // namespace waybill::wire
