#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "absl/container/btree_map.h"
#include "broker/core/commons.h"

namespace waybill::core {

// Names a direct call by where it came from.
struct CallKey {
  ConnectionId caller = 0;
  uint64_t stream = 0;
  uint64_t number = 0;

  friend std::strong_ordering operator<=>(const CallKey&, const CallKey&) = default;
};

// Whatever has taken a direct call.
class DirectTarget {
 public:
  virtual ~DirectTarget() = default;
  // Nobody waits for the call any more. Says how far it may have got.
  virtual wire::Progress Withdraw(uint64_t token) = 0;
};

// The direct calls that wait for an answer: who asked, who has each, and until when.
class DirectCalls final : public Task {
 public:
  explicit DirectCalls(Commons& commons) : Task(commons.agenda), commons_(commons) {}

  bool empty() const { return calls_.empty(); }
  bool Contains(const CallKey& key) const { return calls_.contains(key); }

  // `target` must answer or fail the call before it goes away.
  void Open(const CallKey& key, Millis budget, DirectTarget& target, uint64_t token);

  // Gives the result to fill in. With `held`, it goes out after the next commit.
  wire::Result& Answer(const CallKey& key, size_t bytes, bool held = false);
  void Fail(const CallKey& key, const absl::Status& error, wire::Progress progress);

  void Abandon(const CallKey& key);
  void OnClosed(ConnectionId caller);

 private:
  struct Call {
    Millis deadline;
    DirectTarget* target;
    uint64_t token;
  };

  void Step(Wake& wake) override;

  Commons& commons_;
  absl::btree_map<CallKey, Call> calls_;
  // No call's deadline is earlier. Most calls end long before theirs, so they get no timer each.
  Millis next_sweep_ = kNever;
};

}  // namespace waybill::core
