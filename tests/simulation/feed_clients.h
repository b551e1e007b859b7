// The programs of the scenario for durable reply streams and watches.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rpc/wire/reply_cursor.h"
#include "tests/simulation/client.h"

namespace waybill::simulation {

// What a run got to exercise.
struct FeedCounts {
  int replies = 0;
  int resumed_attempts = 0;
  int repeated_attempts = 0;
  int failed_calls = 0;
  int waits_for_reader = 0;
  int events = 0;
  int gaps = 0;
};

struct StreamJob {
  wire::Id id{};
  uint64_t replies = 0;
  // After its last reply.
  bool fails = false;
  // The attempt that wrote each reply that a reader has seen.
  std::vector<uint64_t> seen{};
};

// Sends one message after another on a lane, and repeats the one that has no receipt.
class LaneSender final : public Client {
 public:
  // `next` gives the message to send, if any. `on_accepted` gets its id.
  LaneSender(World& world, Model& model, Machine& machine, std::string destination,
             std::function<std::optional<wire::Message>()> next,
             std::function<void(const wire::Id&)> on_accepted);

 private:
  void OnWelcome(const wire::Welcome& /*welcome*/) override { SendOpen(); }
  void OnFrame(const wire::Frame& frame) override;
  void SendOpen();

  const std::string destination_;
  const std::function<std::optional<wire::Message>()> next_;
  const std::function<void(const wire::Id&)> on_accepted_;
  const uint64_t lane_ = world().Random();
  uint64_t sequence_ = 1;
  std::optional<wire::Message> open_;
};

// A client that asks questions. Those of a lost connection get no answer.
class AskingClient : public Client {
 public:
  using Client::Client;

 protected:
  void Ask(wire::Question question, std::function<void(wire::Answer)> then);
  // Has `event` happen later, unless the connection has ended by then.
  void Later(Millis delay, std::function<void()> event);
  void OnFrame(const wire::Frame& frame) override;

 private:
  void OnDisconnected() override { open_.clear(); }

  uint64_t last_number_ = 0;
  std::map<uint64_t, std::function<void(wire::Answer)>> open_;
};

// Writes each job's replies. An attempt either resumes or starts anew, and may fail at any point.
class StreamWorker final : public AskingClient {
 public:
  StreamWorker(World& world, Model& model, Machine& machine, std::deque<StreamJob>& jobs, FeedCounts& counts)
      : AskingClient(world, model, machine, "Job"), jobs_(jobs), counts_(counts) {}

 private:
  void OnWelcome(const wire::Welcome& welcome) override;
  void OnFrame(const wire::Frame& frame) override;
  void Start(const wire::Delivery& delivery);
  // `next` has no items.
  void Write(const StreamJob& job, const wire::ReplyWrite& next, uint64_t attempt);
  void Finish(uint64_t token, wire::Outcome::Verdict verdict);

  std::deque<StreamJob>& jobs_;
  FeedCounts& counts_;
};

// Reads one job's replies, and starts again from its number after each reconnect.
class StreamFollower final : public AskingClient {
 public:
  StreamFollower(World& world, Model& model, Machine& machine, StreamJob& job, FeedCounts& counts)
      : AskingClient(world, model, machine, "Reader"), job_(job), counts_(counts) {}

  bool has_ended() const { return has_ended_; }

 private:
  void OnWelcome(const wire::Welcome& welcome) override;
  void AskOn();
  void OnReply(const std::string& reply);
  void OnEnd(const wire::ReplyPage& page);

  StreamJob& job_;
  FeedCounts& counts_;
  std::optional<wire::ReplyCursor> cursor_;
  uint64_t position_ = 0;
  bool has_ended_ = false;
};

// Watches one node's events, whose payloads count up from 1.
class EventWatcher final : public AskingClient {
 public:
  EventWatcher(World& world, Model& model, Machine& machine, std::string watched, FeedCounts& counts)
      : AskingClient(world, model, machine, "Watcher"), watched_(std::move(watched)), counts_(counts) {}

  uint64_t last_seen() const { return last_seen_; }

 private:
  void OnWelcome(const wire::Welcome& /*welcome*/) override { Poll(); }
  void Poll();
  void OnPage(const wire::WatchPage& page);

  const std::string watched_;
  FeedCounts& counts_;
  uint64_t epoch_ = 0;
  uint64_t after_ = 0;
  uint64_t last_seen_ = 0;
  // What an event's payload is ahead of its number, once an event of this epoch has shown it.
  std::optional<uint64_t> offset_;
};

}  // namespace waybill::simulation
