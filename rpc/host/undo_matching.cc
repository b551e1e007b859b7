#include "rpc/host/undo_matching.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <set>
#include <string_view>
#include <utility>

namespace waybill::internal {
namespace {

// What a send must have in common with an undo, beside the address.
struct MatchRule {
  bool same_key;
  bool is_request;
};

// The strictest first.
constexpr std::array<MatchRule, 4> kMatchRules{{{.same_key = true, .is_request = true},
                                                {.same_key = true, .is_request = false},
                                                {.same_key = false, .is_request = true},
                                                {.same_key = false, .is_request = false}}};

// Undos, by their index, and the sends that one rule allows for them.
struct UndoGroup {
  std::vector<size_t> undos;
  std::vector<Context::Sent*> sends;
};

class UndoMatcher {
 public:
  UndoMatcher(std::span<const StepUndo> undos, std::span<Context::Sent> sends)
      : undos_(undos), sends_(sends), matches_(undos.size()) {}

  std::vector<Context::Sent*> Match() && {
    for (const MatchRule rule : kMatchRules) {
      for (UndoGroup& group : GroupsOf(rule)) Pair(group);
    }
    taken_.clear();
    for (const MatchRule rule : kMatchRules) {
      for (UndoGroup& group : GroupsOf(rule)) {
        for (const size_t undo : group.undos) matches_[undo] = *Nearest(undo, group.sends);
      }
    }
    return std::move(matches_);
  }

 private:
  // Groups the undos that have no send yet with the sends that are not taken. Each group has a send.
  std::vector<UndoGroup> GroupsOf(MatchRule rule) const {
    using Target = std::pair<std::string_view, std::string_view>;
    const auto target = [rule](const Address& to, std::string_view key) {
      return Target(to.ToString(), rule.same_key ? key : "");
    };
    std::map<Target, UndoGroup> by_target;
    for (Context::Sent& sent : sends_) {
      if (taken_.contains(&sent) || (rule.is_request && sent.continuation.empty())) continue;
      by_target[target(sent.to, sent.options.key)].sends.push_back(&sent);
    }
    for (size_t undo = 0; undo < undos_.size(); ++undo) {
      const auto group = by_target.find(target(undos_[undo].to, undos_[undo].key));
      if (matches_[undo] == nullptr && group != by_target.end()) group->second.undos.push_back(undo);
    }
    std::vector<UndoGroup> groups;
    groups.reserve(by_target.size());
    for (auto& [name, group] : by_target) groups.push_back(std::move(group));
    return groups;
  }

  void Pair(UndoGroup& group) {
    size_t undos_left = group.undos.size();
    for (const size_t undo : group.undos) {
      if (group.sends.empty()) return;
      const auto sent = group.sends.size() > undos_left-- ? Nearest(undo, group.sends) : group.sends.begin();
      matches_[undo] = *sent;
      taken_.insert(*sent);
      group.sends.erase(sent);
    }
  }

  // The last send before the undo, or else the first after it.
  std::vector<Context::Sent*>::iterator Nearest(size_t undo, std::vector<Context::Sent*>& sends) const {
    const auto after = std::ranges::partition_point(
        sends, [&](const Context::Sent* sent) { return sent->id.number() <= undos_[undo].last_send; });
    return after == sends.begin() ? after : std::prev(after);
  }

  const std::span<const StepUndo> undos_;
  const std::span<Context::Sent> sends_;
  std::vector<Context::Sent*> matches_;
  std::set<const Context::Sent*> taken_;
};

}  // namespace

std::vector<Context::Sent*> MatchUndos(std::span<const StepUndo> undos, std::span<Context::Sent> sends) {
  return UndoMatcher(undos, sends).Match();
}

}  // namespace waybill::internal
