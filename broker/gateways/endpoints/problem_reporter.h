#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "broker/gateways/endpoints/event_loop.h"
#include "broker/server/broker.h"
#include "waybill/wire.pb.h"

namespace waybill::endpoints {

// Tells the core why endpoints are down, for the node's status. It connects at the first problem, and after a
// lost connection repeats them all.
class ProblemReporter {
 public:
  ProblemReporter(EventLoop& loop, server::Broker& broker)
      : loop_(loop), broker_(broker), reconnect_timer_(loop) {}
  ProblemReporter(const ProblemReporter&) = delete;
  ProblemReporter& operator=(const ProblemReporter&) = delete;
  ~ProblemReporter();

  // An OK state means that the endpoint is up, or no longer configured.
  void Report(const std::string& application, const std::string& url, const absl::Status& state);

 private:
  void Connect();
  void OnWelcome();
  void OnClosed();
  void Send(const wire::EndpointReport& report);

  EventLoop& loop_;
  server::Broker& broker_;
  // By application and URL.
  std::map<std::pair<std::string, std::string>, wire::EndpointReport> problems_;
  bool is_welcomed_ = false;
  uint64_t last_question_ = 0;
  Timer reconnect_timer_;
  Lifetime lifetime_;
  // Last, since its callbacks use `lifetime_` from another thread.
  std::unique_ptr<transport::LocalConnection> connection_;
};

}  // namespace waybill::endpoints
