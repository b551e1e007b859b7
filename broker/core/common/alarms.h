#pragma once

#include <algorithm>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/core/effects.h"
#include "broker/core/notice.h"

namespace waybill::core {

// What an operator must know of: signs that a store has lost data, and work that a full disk holds up. Each
// alarm is logged and stays in the node's status.
class Alarms {
 public:
  explicit Alarms(Effects& effects) : effects_(effects) {}

  // The newest last.
  const std::deque<std::string>& all() const { return alarms_; }

  // At most 20 lines: the first alarms, which are likely to name the cause of the others, and the latest.
  std::vector<std::string> Summary() const {
    constexpr size_t kFirst = 10;
    constexpr size_t kLatest = 9;
    if (alarms_.size() <= kFirst + 1 + kLatest) return {alarms_.begin(), alarms_.end()};
    std::vector<std::string> lines(alarms_.begin(), alarms_.begin() + kFirst);
    lines.push_back(std::to_string(alarms_.size() - kFirst - kLatest) + " more alarms are in the log");
    lines.insert(lines.end(), alarms_.end() - kLatest, alarms_.end());
    return lines;
  }

  // An alarm that is in the list already is not logged again. A full list keeps its first half.
  void Raise(std::string text) {
    constexpr size_t kMaxAlarms = 1000;
    if (std::ranges::find(alarms_, text) != alarms_.end()) return;
    if (alarms_.size() == kMaxAlarms) alarms_.erase(alarms_.begin() + (kMaxAlarms / 2));
    alarms_.push_back(text);
    effects_.Log(Severity::kError, std::move(text));
  }

  void Clear(std::string_view text) { std::erase(alarms_, text); }

 private:
  Effects& effects_;
  std::deque<std::string> alarms_;
};

}  // namespace waybill::core
