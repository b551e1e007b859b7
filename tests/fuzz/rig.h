#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "broker/server/runtime/runtime.h"
#include "broker/storage/store/memory_store.h"
#include "tests/fuzz/dice.h"

namespace waybill::fuzz {

// The real runtime and core of the node "local", on a store in memory, with peers that say what the dice do.
class Rig final : private runtime::Shell {
 public:
  // Each connects when it first speaks. The first two are instances of the applications A and B.
  enum Peer : uint8_t { kFirst, kSecond, kHub, kStranger, kPeers };

  explicit Rig(store::MemoryStore& store, core::Settings settings = SmallLimits());

  // Settings with limits that short inputs reach.
  static const core::Settings& SmallLimits();

  // Sends a frame, closes a connection, lets time pass, finishes a job at the store, or crashes the node.
  void Step(Dice& dice);
  // `text` is a frame in protobuf's text format.
  void Say(Peer peer, const std::string& text);
  void Say(Peer peer, const wire::Frame& frame);
  // The hub ships it to the application A.
  void Ship(wire::Message message);
  // Does the store's jobs until none is left, or it is clear that more will keep coming.
  void Settle();
  void Pass(core::Millis span);

  // The first failure of a job at the store.
  const absl::Status& store_status() const { return store_status_; }

 private:
  struct Line {
    core::ConnectionId connection = 0;
    uint64_t last_token = 0;
    uint64_t sent = 0;
  };

  void Dial(core::ConnectionId /*connection*/, const std::string& /*address*/) override {}
  void Send(core::ConnectionId connection, wire::OutgoingFrame&& outgoing) override;
  void Close(core::ConnectionId connection) override;
  void Submit(runtime::StoreJob job) override { job_ = std::move(job); }
  void Log(const core::Notice& /*notice*/) override {}

  void Restart();
  void Connect(Peer peer);
  void Deliver(Peer peer, const wire::Frame& frame);
  void HangUp(Peer peer);
  void DoJob();
  wire::Frame Invent(Peer peer, Dice& dice);

  const core::Settings settings_;
  runtime::StoreWorker worker_;
  std::optional<runtime::Runtime> runtime_;
  std::optional<runtime::StoreJob> job_;
  core::Now now_{.wall = 1'900'000'000'000, .steady = 0};
  std::array<Line, kPeers> lines_{};
  core::ConnectionId last_connection_ = 0;
  // By the node, which has yet to hear that they have ended.
  std::vector<core::ConnectionId> closed_;
  uint64_t restarts_ = 0;
  absl::Status store_status_;
};

}  // namespace waybill::fuzz
