// The programs of the scenarios with a partitioned application.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "rpc/wire/send_lane.h"
#include "tests/simulation/client.h"
#include "waybill/wire.pb.h"

namespace waybill::simulation {

inline constexpr const char* kDiary = "Diary";

// Appends each call's payload to its key's state, so the state shows what has committed, and in which order.
// The payload's first letter can ask for more:
//
//   d   fail for good, until `accepts_all` is set
//   c   also call kEcho, with a continuation that appends "+" and the payload
class DiaryWorker final : public Client {
 public:
  struct Behaviour {
    bool accepts_all = false;
    int retry_percent = 0;
  };

  static constexpr const char* kEcho = "Echo";

  DiaryWorker(World& world, Model& model, Machine& machine, const char* application,
              const Behaviour& behaviour)
      : Client(world, model, machine, application), behaviour_(behaviour) {}

  int handled() const { return handled_; }

 private:
  void OnWelcome(const wire::Welcome& /*welcome*/) override { Offer(); }
  void Offer();
  void OnFrame(const wire::Frame& frame) override;
  wire::Outcome Handle(const wire::Delivery& delivery);

  const Behaviour& behaviour_;
  const uint64_t stream_ = world().Random();
  uint64_t last_id_ = 0;
  int handled_ = 0;
};

// An instance of kDiary whose outcomes come from a function.
class ScriptedInstance final : public Client {
 public:
  // It may add questions to the frame. If it clears the outcomes, the handler goes on running.
  using Handler = std::function<void(const wire::Message&, wire::Frame&)>;

  ScriptedInstance(World& world, Model& model, Machine& machine, Handler handler,
                   wire::Offer offer = AnyMethod())
      : Client(world, model, machine, kDiary), offer_(std::move(offer)), handler_(std::move(handler)) {}

  static wire::Offer AnyMethod();

  // The payloads that it has been given.
  const std::vector<std::string>& deliveries() const { return deliveries_; }
  // For one that still runs.
  void EndOldestHandler(wire::Outcome::Verdict verdict = {});

 private:
  void OnWelcome(const wire::Welcome& welcome) override;
  void OnFrame(const wire::Frame& frame) override;

  const wire::Offer offer_;
  const Handler handler_;
  std::vector<std::string> deliveries_;
  std::deque<uint64_t> running_;
};

// Sends to kDiary, and asks admin questions.
class DiaryCaller final : public Client {
 public:
  DiaryCaller(World& world, Model& model, Machine& machine, const std::string& address,
              const char* application = "Caller", wire::Rule rule = wire::PERSISTENT)
      : Client(world, model, machine, application), lane_(world.Random(), address, rule) {}

  wire::Id Queue(wire::Message message);
  // Does nothing while it has no connection.
  void CallDirectly(const std::string& key, const std::string& payload,
                    wire::Streaming streaming = wire::UNARY);
  // By payload, whether each direct call has succeeded.
  const std::map<std::string, bool>& direct_calls() const { return direct_calls_; }

  // All that have come, of any call.
  const std::vector<wire::Result>& results() const { return results_; }

  // Does nothing while it has no connection.
  void Ask(const admin::Request& request);
  // Waits for the answer.
  wire::Answer AskAndWait(const admin::Request& request);
  wire::Answer AskAndWait(const wire::Question& question);

 private:
  void OnWelcome(const wire::Welcome& /*welcome*/) override { lane_.Rewind(); }
  void OnFrame(const wire::Frame& frame) override;
  void Flush();
  void Ask(wire::Question question);
  wire::Answer Wait();

  wire::SendLane<std::string> lane_;
  const uint64_t direct_stream_ = world().Random();
  std::vector<std::string> direct_payloads_;
  std::map<std::string, bool> direct_calls_;
  std::vector<wire::Result> results_;
  uint64_t last_question_ = 0;
  std::optional<wire::Answer> answer_;
};

}  // namespace waybill::simulation
