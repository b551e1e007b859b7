#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tests/simulation/client.h"
#include "tests/simulation/workflow_program.h"

// One broker without faults, and clients that a test drives frame by frame.
namespace waybill::simulation {

class ScriptedClient final : public Client {
 public:
  // With an offer, it is an instance.
  ScriptedClient(World& world, Model& model, Machine& machine, const std::string& application,
                 std::optional<wire::Offer> offer = {});

  // Each of these lets the broker finish with what it has been given.

  // The call's result comes to this client, unless the message says otherwise.
  wire::Id Call(const std::string& method, const std::string& key, const std::string& payload,
                wire::Message message = Awaited());
  // Forgets the call's result, and asks for it again.
  void Await(const wire::Id& call);
  wire::Answer Ask(const admin::Request& request);
  void Answer(const wire::Delivery& delivery, wire::Outcome outcome);
  // It comes back with another offer.
  void Deploy(const wire::Offer& offer);

  static wire::Message Awaited();
  // Throws if there is none.
  wire::Delivery Next();
  bool has_delivery() const { return !deliveries_.empty(); }
  // The reply, "CODE: message", or "pending".
  std::string ResultOf(const wire::Id& call) const;
  const std::vector<uint64_t>& interruptions() const { return interruptions_; }

 private:
  void OnWelcome(const wire::Welcome& welcome) override;
  void OnFrame(const wire::Frame& frame) override;
  void SendAndWait(const wire::Frame& frame);

  std::optional<wire::Offer> offer_;
  std::deque<wire::Delivery> deliveries_;
  std::map<std::string, wire::Result> results_;
  std::vector<uint64_t> interruptions_;
  wire::Answer answer_;
};

// Builds the outcome of a turn.
struct TurnBuilder {
  TurnBuilder() { outcome.mutable_turn(); }

  TurnBuilder& Add(wire::JournalEntry::Kind kind, const std::string& payload = "");
  TurnBuilder& Timer(Millis due);
  TurnBuilder& Call(const std::string& to, const std::string& key = "");
  TurnBuilder& Stop(uint32_t step, bool keep_open);
  // For a step.
  TurnBuilder& Result(const std::string& payload, bool continued);
  TurnBuilder& End(const std::string& reply, const absl::Status& status = absl::OkStatus());
  operator wire::Outcome() const { return outcome; }  // NOLINT(google-explicit-constructor)

  wire::Outcome outcome;
};

wire::Outcome Retry(const absl::Status& error);
wire::Outcome Mismatch();
wire::Outcome NeedsJournal();
// As "KIND payload", or "KIND CODE" for one with an error.
std::string EntryText(const wire::JournalEntry& entry);

class RunTest : public testing::Test {
 protected:
  static core::Settings DefaultSettings();
  explicit RunTest(const core::Settings& settings = DefaultSettings());

  wire::Id Start(const std::string& key, const std::string& input = "in") {
    return caller_.Call(kFlowMethod, key, input);
  }
  wire::Id Signal(const std::string& key, const std::string& payload) {
    return caller_.Call(kFlowSignal, key, payload);
  }
  // Answers the next delivery, and returns its input as text.
  std::string Take(const wire::Outcome& outcome = TurnBuilder());
  // Starts a run, and answers its first turn.
  wire::Id Open(const std::string& key, const wire::Outcome& outcome = TurnBuilder());
  void RestartBroker();
  Millis now() const { return kEpoch + world_.now(); }

  admin::Response Show(const std::string& key);
  wire::RunReport RunOf(const std::string& key) { return Show(key).runs().at(0); }
  admin::Response Change(const std::string& key, wire::RunChange::Action action);
  admin::ApplicationStatus StatusOfFlow();
  admin::MessageReport Trace(const wire::Id& id);
  wire::Answer Cancel(const wire::Id& id);

  World world_{1};
  Model model_{world_, /*narrate=*/false};
  Machine machine_;
  ScriptedClient flow_{world_, model_, machine_, kFlow, FlowOffer()};
  ScriptedClient caller_{world_, model_, machine_, "Caller"};
  ScriptedClient admin_{world_, model_, machine_, Operator::kName};
};

}  // namespace waybill::simulation
