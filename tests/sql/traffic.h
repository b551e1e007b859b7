#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "waybill/client.h"

namespace waybill::sql_test {

// The [broker] table of a node that stores in `storage`.
std::string ConfigFor(const std::string& storage, const std::string& node = "hub");

// Waits for as long as any test does.
Client ConnectTo(const std::string& brokers, const std::string& application);

// Numbered persistent calls, and a service that takes them. A call that fails throws.
class Traffic {
 public:
  // The caller connects to `entry`, and the service to `home`, which is the node hub.
  Traffic(const std::string& entry, std::string home);
  ~Traffic();

  void Serve();

  // Returns with the last few hundred calls under way.
  void Send(int calls);
  void AwaitAccepted();
  // Whether the last call gets its OK within that time.
  bool IsAccepted(absl::Duration wait) const;

  // Waits until the queue is empty. OK if each call has run, and has had one outcome committed.
  absl::Status Finish();

 private:
  void AwaitAllBut(size_t calls);

  const std::string home_;
  const Client caller_;
  std::deque<Call<std::string>> in_flight_;
  int sent_ = 0;
  std::mutex mutex_;
  std::set<int> handled_;
  std::optional<Client> service_;
};

}  // namespace waybill::sql_test
