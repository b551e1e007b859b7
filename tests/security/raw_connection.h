#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "rpc/transport/combined_transport.h"
#include "rpc/wire/framing.h"
#include "rpc/wire/status.h"
#include "tests/support/broker_process.h"
#include "tests/support/eventually.h"
#include "waybill/wire.pb.h"

namespace waybill::security_test {

// A connection to a broker whose frames the test writes.
class RawConnection : private transport::Listener {
 public:
  RawConnection(const test_support::BrokerProcess& broker, const TlsOptions& tls)
      : transport_(transport::CombinedTransport::Create(*this, {})) {
    transport_->Dial(stream_, {.address = broker.address(), .tls = tls});
  }

  // Gives all that the broker has sent by the time that `enough` holds, or the stream ends.
  const wire::Frame& Exchange(const wire::Frame& frame, bool (*enough)(const wire::Frame&)) {
    transport_->Send(stream_, {frame});
    const auto deadline = std::chrono::steady_clock::now() + test_support::kPatience;
    while (ended_.ok() && !enough(received_) && std::chrono::steady_clock::now() < deadline)
      transport_->Poll(std::chrono::milliseconds(100), nullptr);
    return received_;
  }

  absl::Status status() const {
    return received_.has_goodbye() ? wire::Decode(received_.goodbye().error()) : ended_;
  }

 private:
  void OnFrame(transport::StreamId /*stream*/, wire::Frame& frame) override { received_.MergeFrom(frame); }
  void OnClosed(transport::StreamId /*stream*/, const absl::Status& why) override { ended_ = why; }

  wire::Frame received_;
  absl::Status ended_;
  const std::unique_ptr<transport::CombinedTransport> transport_;
  const transport::StreamId stream_ = transport::NewStreamId();
};

// The same as the neighbour `name` of the node "hub".
class Neighbour final : public RawConnection {
 public:
  Neighbour(const test_support::BrokerProcess& hub, const TlsOptions& tls, const std::string& name)
      : RawConnection(hub, tls) {
    wire::Frame frame;
    frame.mutable_link_hello()->set_protocol(1);
    frame.mutable_link_hello()->set_node(name);
    frame.mutable_link_hello()->set_to("hub");
    frame.mutable_link_hello()->set_max_message_bytes(1 << 20);
    Exchange(frame, [](const wire::Frame& received) { return received.has_link_hello(); });
  }
};

}  // namespace waybill::security_test
