#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "waybill/admin.pb.h"
#include "waybill/client.h"
#include "waybill/wire_id.h"

namespace waybill {

// The reports on one message from the nodes that it has passed.
struct Journey {
  struct Unreachable {
    std::string node{};
    absl::Status why{};
  };

  // Never empty. First the nodes that it has left, in order; then wherever it is or has ended, which is
  // several places if it was copied.
  std::vector<admin::MessageReport> reports{};
  std::vector<Unreachable> unreachable{};
};

// Looks into and changes a broker: applications, queues, dead letters, traces. Thread-safe.
// waybill/admin.proto describes each request.
class Admin {
 public:
  explicit Admin(Client client) : client_(std::move(client)) {}

  // OK means that any change is on disk. If the connection is lost meanwhile, the request fails with
  // UNAVAILABLE and may or may not have taken effect.
  absl::StatusOr<admin::Response> Ask(admin::Request request,
                                      std::optional<absl::Duration> timeout = std::nullopt) const;

  // Asks again with each cursor until the work is done or the request's limit of reports is reached,
  // and joins the responses.
  absl::StatusOr<admin::Response> AskAll(admin::Request request) const;

  // Asks each node that the message has passed. NOT_FOUND once it has left their histories.
  absl::StatusOr<Journey> Follow(const MessageId& id) const;
  // The journey's last report: where the message is and why it waits, or what became of it.
  absl::StatusOr<admin::MessageReport> Trace(const MessageId& id) const;

 private:
  Client client_;
};

// "exhausted", "failed", "skipped", "undecodable", "expired" or "unroutable".
std::string_view ReasonName(admin::MessageReport::Reason reason);

}  // namespace waybill
