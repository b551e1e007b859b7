#include "broker/core/partitions/slow_handlers.h"

#include "absl/strings/str_cat.h"
#include "broker/core/partitions/partition_marks.h"
#include "rpc/wire/ids.h"

namespace waybill::core {

bool SlowHandlers::is_slow() const {
  constexpr Millis kLongestQuickRound = 1000;
  return context_.deps.now.steady - round_began_ > kLongestQuickRound;
}

// A handler may have begun to hang during a slow round. But if all handlers are slow, all rounds are.
bool SlowHandlers::Step(Wakeup& wakeup) {
  constexpr int kMaxRounds = 3;
  constexpr Millis kCheckInterval = 20;
  const EntryTable& entries = context_.application().queue().entries();
  std::erase_if(running_, [&](const auto& call) {
    const auto found = entries.all().find(call.first);
    return found == entries.all().end() || found->second->phase != Entry::Phase::kTaken;
  });
  if (running_.empty() && !has_ended_ && (rounds_ == 0 || (rounds_ < kMaxRounds && is_slow()))) {
    ++rounds_;
    round_began_ = context_.deps.now.steady;
    for (const auto& [position, entry] : entries.all()) {
      if (entry->phase == Entry::Phase::kTaken && PartitionOf(entry->envelope(), context_.count()) == number_)
        running_[position] = wire::IdText(entry->envelope().id());
    }
  }
  has_ended_ = running_.empty();
  if (!has_ended_) wakeup.AtSteady(context_.deps.now.steady + kCheckInterval);
  return has_ended_;
}

std::string SlowHandlers::WaitingFor() const {
  if (running_.empty() || !is_slow()) return "";
  return absl::StrCat("partition ", number_, " goes on running on node \"", context_.self(),
                      "\", and moves once the handler of call ", running_.begin()->second, " has ended");
}

}  // namespace waybill::core
