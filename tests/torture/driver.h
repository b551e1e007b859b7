#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ledger.waybill.h"
#include "tests/torture/cluster.h"
#include "waybill/admin.h"

namespace torture {

namespace admin = waybill::admin;
using Numbers = std::vector<int>;

// One entry in 50 is large.
Entry EntryOf(const std::string& page, int number = 0);
// From 0 to `count` - 1.
Numbers UpTo(int count);
// Throws if they differ, and gives their size.
size_t ExpectSame(const Numbers& found, const Numbers& expected);

// Throws if `attempt` still fails after kStuckAfter.
void RetryUntilOk(const std::string& what, const std::function<absl::Status()>& attempt);
absl::Status OkIf(bool condition);

// A client of node a, with the steps that workloads share. Each step outlasts the faults, or throws.
// Thread-safe; copies share the connection.
class Driver {
 public:
  Driver(const Cluster& cluster, const std::string& account)
      : cluster_(cluster), client_(cluster.Connect(account, entry_node())) {}

  const waybill::Client& client() const { return client_; }
  const Credentials& credentials() const { return cluster_.credentials; }
  const Node& entry_node() const { return cluster_.nodes.front(); }

  // Sends a persistent call, again for as long as it is refused for lack of room.
  template <typename Rpc>
  waybill::MessageId Send(const waybill::Address& to, const Rpc& method, const typename Rpc::Request& request,
                          const waybill::CallOptions& options = {}) const {
    absl::StatusOr<waybill::MessageId> id;
    RetryUntilOk("a send", [&] {
      id = waybill::Channel(client_, to).Post(method, request, options);
      return IsAccepted(id.status()) ? absl::OkStatus() : id.status();
    });
    return *id;
  }

  // Starts many calls at once, and gives the numbers of those that were accepted.
  Numbers SendBurst(const waybill::Address& to, const waybill::Method<Entry, google::protobuf::Empty>& method,
                    const std::string& page) const;

  // Sends a persistent call, and waits for its reply.
  Numbers Request(const waybill::Address& to, const waybill::Method<Entry, Page>& method,
                  const std::string& page) const;
  // Closes a page once it has `count` numbers.
  Numbers CloseWhenComplete(const waybill::Address& at, const std::string& page, size_t count) const;

  // NOT_FOUND gives an empty response.
  admin::Response Administer(const admin::Request& request) const;
  // Nothing if the message is no dead letter on that node.
  std::optional<admin::MessageReport::Reason> DeadLetterReason(const std::string& node,
                                                               const waybill::MessageId& id) const;
  void DropDeadLetter(const std::string& node, const waybill::MessageId& id) const;

 private:
  static bool IsAccepted(const absl::Status& status);

  const Cluster& cluster_;
  waybill::Client client_;
};

}  // namespace torture
