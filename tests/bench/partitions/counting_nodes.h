#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "tests/support/broker_process.h"
#include "waybill/admin.h"
#include "waybill/client.h"

namespace waybill::bench {

// Brokers with links between all, and on each an instance of a partitioned application. A key's state counts
// its calls, and each call says which number it has, so a lost, doubled or overtaken one shows.
class CountingNodes {
 public:
  // The application starts on the first `members` of them.
  CountingNodes(int nodes, int members, uint64_t keys);

  // Sends the key's next call. A key always enters at the same one of the first two nodes.
  void Send(uint64_t key);
  // Waits until every call that was sent has been handled.
  void AwaitHandled();
  // Lists the first `members` in every file, and waits until each has its share. Returns the moves.
  int Rebalance(int members);

  uint64_t sent() const { return sent_; }
  uint64_t out_of_order() const { return out_of_order_; }
  // The keys whose state is missing, is there twice, or has another count than their calls.
  uint64_t CountWrongStates() const;
  // From a send to its handler, since the last call of this.
  absl::Duration TakeLongestWait() { return absl::Microseconds(longest_wait_us_.exchange(0)); }

  // For each of the last 200 calls: how many links each has crossed.
  std::vector<int> SampleHops() const;
  // These are sums over the brokers.
  uint64_t Commits() const;
  absl::Duration CpuTime() const;

 private:
  std::string ConfigOf(int node, int members) const;
  void ReloadAll(int members) const;
  absl::StatusOr<std::string> Handle(Context& context, const std::string& payload);

  std::deque<test_support::BrokerProcess> brokers_;
  std::vector<uint64_t> counts_;
  uint64_t sent_ = 0;
  std::atomic<uint64_t> handled_ = 0;
  std::atomic<uint64_t> out_of_order_ = 0;
  std::atomic<int64_t> longest_wait_us_ = 0;
  std::deque<MessageId> recent_;
  std::vector<Client> instances_;
  std::vector<Client> senders_;
  std::deque<Call<std::string>> unconfirmed_;
};

}  // namespace waybill::bench
