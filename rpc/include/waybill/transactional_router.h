#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "waybill/service_application.h"

namespace waybill {

// A message whose destinations a router picks. Valid during the call that it is passed to.
struct RoutedMessage {
  const Context::Envelope& envelope;
  const std::string& payload;
};

struct RouterOptions {
  // The most messages that move in one commit: 1 to 10,000.
  int batch_size = 250;
  // Picks the destinations of a message for which the routing function threw, picked nothing, or picked a
  // malformed address. Without it, or if it fails too, the message is a dead letter (`unroutable`).
  std::function<std::vector<Address>(const RoutedMessage&, const absl::Status& why)> on_bad_message{};
  ClientOptions client{};
};

// Reads an application's queue, and moves each message to the destinations that a function picks.
//
// Leaving the queue and joining the next ones is one commit, so a crash at any point loses and doubles
// nothing; the function may be asked twice about a message. Messages keep their order, id, sender and key,
// and the final handler's result goes to the first caller. Several routers of one name take turns.
class TransactionalRouter {
 public:
  using Route = std::function<std::vector<Address>(const RoutedMessage&)>;

  TransactionalRouter(std::string application, Route route, RouterOptions options = {});

  // As in ServiceApplication.
  int Run(int argc, char** argv) { return application_.Run(argc, argv); }
  absl::Status Start() { return application_.Start(); }
  absl::Status Shutdown(absl::Duration grace = absl::Seconds(30)) { return application_.Shutdown(grace); }

 private:
  ServiceApplication application_;
};

}  // namespace waybill
