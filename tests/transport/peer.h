#pragma once

#include <chrono>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "rpc/transport/combined_transport.h"
#include "rpc/wire/framing.h"
#include "tests/support/eventually.h"

namespace waybill::transport {

// A transport that keeps the payloads of the calls that it receives.
class Peer : private Listener {
 public:
  explicit Peer(const TransportOptions& options = {})
      : transport(CombinedTransport::Create(*this, options)) {}

  std::string Listen() const { return transport->Listen({"127.0.0.1:0"}).value().front(); }
  void Dial(const Target& target) { transport->Dial(stream = NewStreamId(), target); }
  void Send(const std::string& payload) const {
    wire::OutgoingFrame frame;
    frame.fields.add_calls()->set_payload(payload);
    transport->Send(stream, std::move(frame));
  }

  const std::unique_ptr<CombinedTransport> transport;
  // The last that it has dialled or heard from.
  StreamId stream = 0;
  std::vector<std::string> received;
  std::vector<absl::Status> closed;

 private:
  void OnFrame(StreamId from, wire::Frame& frame) override {
    stream = from;
    for (const wire::Message& call : frame.calls()) received.push_back(call.payload());
  }
  void OnClosed(StreamId /*stream*/, const absl::Status& why) override { closed.push_back(why); }
};

inline bool RunUntil(std::initializer_list<Peer*> peers, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + test_support::kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    for (const Peer* peer : peers) peer->transport->Poll(std::chrono::milliseconds(1), nullptr);
  }
  return true;
}

}  // namespace waybill::transport
