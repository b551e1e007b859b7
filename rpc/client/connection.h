#pragma once

#include <any>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "rpc/client/broker_stream.h"
#include "rpc/client/caller.h"
#include "rpc/common/control_requests.h"
#include "rpc/host/host.h"
#include "waybill/client.h"

namespace waybill::internal {

// What the copies of a Client share. It only connects the parts, and each of them guards its own state.
class Connection final : public std::enable_shared_from_this<Connection>, private BrokerStream::Delegate {
 public:
  static absl::StatusOr<std::shared_ptr<Connection>> Open(
      std::string_view application, ClientOptions options,
      const gateway_api::InProcessOptions& in_process = {});
  static Connection& Of(const Client& client) { return *client.connection_; }
  Client AsClient() { return Client(shared_from_this()); }

  ~Connection() override;

  const ClientOptions& options() const { return options_; }
  const BrokerStream& network() const { return network_; }
  Caller& caller() { return caller_; }
  ControlRequests& control() { return control_; }
  Host& host() { return host_; }

  // `await` makes a queued call with a result wait for it, and not just for acceptance. A `stream` makes it a
  // direct streaming call.
  std::shared_ptr<CallState> Start(const Address& to, RawCall call, const CallOptions& options, bool await,
                                   const std::shared_ptr<StreamPipe>& stream = nullptr);
  // Asks for the result of a queued call that any process made.
  std::shared_ptr<CallState> Attach(const MessageId& id);
  // Waits until the call is done, and gives it up at its deadline.
  RawResult Finish(const std::shared_ptr<CallState>& call);
  absl::Status Cancel(const MessageId& id);
  absl::StatusOr<Published> Publish(RawCall event, const CallOptions& options);
  absl::Status ChangeSubscription(std::string_view pattern, bool remove);
  absl::Status Close(absl::Duration grace);

 private:
  Connection(std::string_view application, ClientOptions options,
             const gateway_api::InProcessOptions& in_process);

  void RegisterAfterCall(const Address& to, const RawCall& call, std::vector<std::any> notes,
                         CallState& state) const;

  void Warn(const std::string& warning);

  void OnWelcome(const wire::Welcome& welcome) override;
  void OnLimitsChanged(const wire::Welcome& welcome) override;
  void OnFrame(wire::Frame& frame) override;
  bool Fill(wire::OutgoingFrame& frame) override;
  bool RunInline() override;
  bool Tick(Clock::time_point now) override;
  void OnDisconnected(const absl::Status& why) override;
  void OnClosed(const absl::Status& why) override;

  const std::string application_;
  const ClientOptions options_;
  BrokerStream network_;
  Caller caller_;
  ControlRequests control_;
  Host host_;
  // For the I/O thread.
  std::set<std::string> warned_;
  std::once_flag closing_;
  absl::Status close_result_;
};

}  // namespace waybill::internal
