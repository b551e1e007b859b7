// The callers and handlers of simulated streaming calls.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "rpc/wire/stream_window.h"
#include "tests/simulation/client.h"

namespace waybill::simulation {

// What one streaming call is to do, and what has come of it.
struct StreamPlan {
  size_t index = 0;
  std::string node{};
  wire::Streaming streaming = wire::TWO_WAY_STREAMING;
  uint64_t requests = 0;
  uint64_t replies = 0;
  size_t item_bytes = 0;
  Millis timeout = 0;
  std::string key{};
  // Until this time neither end reads.
  Millis reads_from = 0;

  int handler_starts = 0;
  bool handler_finished = false;
  bool filled_a_window = false;
  // As the caller has seen it.
  std::optional<absl::StatusCode> end{};
  std::string error{};
};

// One end of a call. It writes and reads at a random pace, and checks what arrives.
class StreamEnd {
 public:
  StreamEnd(World& world, Model& model, StreamPlan& plan, bool is_caller);

  StreamPlan& plan() const { return plan_; }
  bool has_all_items() const { return received_ == (is_caller_ ? plan_.replies : plan_.requests); }
  // For a handler: whether it has read and written all.
  bool is_done() const;

  void OnPart(const wire::StreamPart& part);
  // Reads and writes some items. Empty if there is nothing to send.
  std::optional<wire::StreamPart> Step();

 private:
  std::string ItemAt(uint64_t number) const;
  void Violation(const char* what) const;

  World& world_;
  Model& model_;
  StreamPlan& plan_;
  const bool is_caller_;
  wire::SendWindow send_window_;
  wire::ReceiveWindow receive_window_;
  bool may_send_ = !is_caller_;
  uint64_t written_ = 0;
  uint64_t received_ = 0;
  uint64_t unread_ = 0;
  // The caller has sent its last item, or the handler has got it.
  bool requests_ended_ = !wire::StreamsRequests(plan_.streaming);
};

// A client whose streams take steps while it has any.
class StreamClient : public Client {
 public:
  size_t open_streams() const { return ends_.size(); }

 protected:
  using Client::Client;

  // The key is a call's number or a delivery's token.
  void Open(uint64_t key, StreamPlan& plan, bool is_caller);
  std::map<uint64_t, StreamEnd>& ends() { return ends_; }

 private:
  virtual void Step(wire::Frame& frame) = 0;
  void ScheduleStep();

  std::map<uint64_t, StreamEnd> ends_;
  bool step_is_scheduled_ = false;
};

class StreamCaller final : public StreamClient {
 public:
  static constexpr const char* kName = "Viewer";

  StreamCaller(World& world, Model& model, Machine& machine) : StreamClient(world, model, machine, kName) {}

  void Start(StreamPlan& plan);
  void Cancel(StreamPlan& plan);

 private:
  void Step(wire::Frame& frame) override;
  void OnFrame(const wire::Frame& frame) override;
  void OnDisconnected() override;
  void SetId(uint64_t number, wire::Id& id) const;

  const uint64_t id_stream_ = world().Random();
};

class StreamHandler final : public StreamClient {
 public:
  static constexpr const char* kName = "Feed";

  StreamHandler(World& world, Model& model, Machine& machine, std::deque<StreamPlan>& plans)
      : StreamClient(world, model, machine, kName), plans_(plans) {}

 private:
  void Step(wire::Frame& frame) override;
  void OnWelcome(const wire::Welcome& welcome) override;
  void OnFrame(const wire::Frame& frame) override;
  void OnDisconnected() override { ends().clear(); }

  std::deque<StreamPlan>& plans_;
};

}  // namespace waybill::simulation
