#include "tests/simulation/run_fixture.h"

#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/status.h"

namespace waybill::simulation {
namespace {

// Longer than any chain of simulated latencies.
constexpr Millis kSettleTime = 1000;

}  // namespace

ScriptedClient::ScriptedClient(World& world, Model& model, Machine& machine, const std::string& application,
                               std::optional<wire::Offer> offer)
    : Client(world, model, machine, application), offer_(std::move(offer)) {
  machine.Start();
  world.RunFor(kSettleTime);
}

wire::Message ScriptedClient::Awaited() {
  wire::Message message;
  message.set_interest(wire::AWAIT_RESULT);
  return message;
}

void ScriptedClient::SendAndWait(const wire::Frame& frame) {
  Send(frame);
  world().RunFor(kSettleTime);
}

wire::Id ScriptedClient::Call(const std::string& method, const std::string& key, const std::string& payload,
                              wire::Message message) {
  wire::Frame frame;
  wire::Batch& batch = *frame.add_batches();
  batch.set_lane(world().Random());
  batch.set_destination(kFlow);
  batch.set_rule(message.rule());
  batch.set_first_sequence(1);
  message.set_method(method);
  message.set_key(key);
  message.set_payload(payload);
  *batch.add_messages() = std::move(message);
  SendAndWait(frame);
  return ToWire({node(), batch.lane(), 1});
}

void ScriptedClient::Await(const wire::Id& call) {
  results_.erase(wire::IdText(call));
  wire::Frame frame;
  *frame.add_awaits() = call;
  SendAndWait(frame);
}

wire::Answer ScriptedClient::Ask(const admin::Request& request) {
  wire::Frame frame;
  *frame.add_questions()->mutable_request() = request;
  *answer_.mutable_error() = wire::Encode(absl::UnknownError("no answer"), wire::MAY_HAVE_RUN);
  SendAndWait(frame);
  return answer_;
}

void ScriptedClient::Answer(const wire::Delivery& delivery, wire::Outcome outcome) {
  wire::Frame frame;
  outcome.set_token(delivery.token());
  *frame.add_outcomes() = std::move(outcome);
  SendAndWait(frame);
}

void ScriptedClient::Deploy(const wire::Offer& offer) {
  offer_ = offer;
  Restart(/*silently=*/false);
  world().RunFor(kSettleTime);
}

wire::Delivery ScriptedClient::Next() {
  if (deliveries_.empty()) throw std::runtime_error("nothing has been delivered");
  wire::Delivery next = std::move(deliveries_.front());
  deliveries_.pop_front();
  return next;
}

std::string ScriptedClient::ResultOf(const wire::Id& call) const {
  const auto found = results_.find(wire::IdText(call));
  if (found == results_.end()) return "pending";
  const wire::Status& error = found->second.error();
  return error.code() == 0
             ? found->second.payload()
             : absl::StrCat(absl::StatusCodeToString(static_cast<absl::StatusCode>(error.code())), ": ",
                            error.message());
}

void ScriptedClient::OnWelcome(const wire::Welcome& /*welcome*/) {
  deliveries_.clear();
  if (!offer_) return;
  wire::Frame frame;
  frame.mutable_credit()->set_window(16);
  *frame.add_questions()->mutable_offer() = *offer_;
  Send(frame);
}

void ScriptedClient::OnFrame(const wire::Frame& frame) {
  deliveries_.insert(deliveries_.end(), frame.deliveries().begin(), frame.deliveries().end());
  interruptions_.insert(interruptions_.end(), frame.interruptions().begin(), frame.interruptions().end());
  for (const wire::Result& result : frame.results()) results_[wire::IdText(result.id())] = result;
  for (const wire::Answer& answer : frame.answers()) answer_ = answer;
}

TurnBuilder& TurnBuilder::Add(wire::JournalEntry::Kind kind, const std::string& payload) {
  wire::JournalEntry& command = *outcome.mutable_turn()->add_commands();
  command.set_kind(kind);
  command.set_payload(payload);
  return *this;
}

TurnBuilder& TurnBuilder::Timer(Millis due) {
  Add(wire::JournalEntry::TIMER).outcome.mutable_turn()->mutable_commands()->rbegin()->set_due_at_ms(due);
  return *this;
}

TurnBuilder& TurnBuilder::Call(const std::string& to, const std::string& key) {
  wire::Message& send = *outcome.add_sends();
  send.set_destination(to);
  send.set_method(kFlowMethod);
  send.set_key(key);
  return Add(wire::JournalEntry::CALL);
}

TurnBuilder& TurnBuilder::Stop(uint32_t step, bool keep_open) {
  wire::JournalEntry& stop =
      *Add(wire::JournalEntry::CANCEL_STEP).outcome.mutable_turn()->mutable_commands()->rbegin();
  stop.set_step(step);
  stop.set_keep_open(keep_open);
  return *this;
}

TurnBuilder& TurnBuilder::Result(const std::string& payload, bool continued) {
  outcome.mutable_turn()->mutable_result()->set_payload(payload);
  outcome.mutable_turn()->set_continued(continued);
  return *this;
}

TurnBuilder& TurnBuilder::End(const std::string& reply, const absl::Status& status) {
  outcome.mutable_turn()->mutable_end()->set_reply(reply);
  if (!status.ok()) *outcome.mutable_turn()->mutable_end()->mutable_error() = wire::Encode(status, wire::RAN);
  return *this;
}

wire::Outcome Retry(const absl::Status& error) {
  wire::Outcome outcome;
  outcome.set_verdict(wire::Outcome::RETRY);
  *outcome.mutable_error() = wire::Encode(error, wire::RAN);
  return outcome;
}

wire::Outcome Mismatch() {
  wire::Outcome outcome = Retry(absl::FailedPreconditionError("step 1 is another"));
  outcome.set_hold(true);
  return outcome;
}

wire::Outcome NeedsJournal() {
  wire::Outcome outcome;
  outcome.mutable_turn()->set_needs_journal(true);
  return outcome;
}

std::string EntryText(const wire::JournalEntry& entry) {
  const std::string detail =
      entry.has_error() ? absl::StatusCodeToString(static_cast<absl::StatusCode>(entry.error().code()))
                        : entry.payload();
  return absl::StrCat(wire::JournalEntry::Kind_Name(entry.kind()), detail.empty() ? "" : " ", detail);
}

core::Settings RunTest::DefaultSettings() {
  core::Settings settings{.disk_reserve_bytes = core::kMiB};
  for (const char* name : {kFlow, kFlowService}) {
    admin::ApplicationSettings& application = settings.applications.emplace_back();
    application.set_name(name);
    application.mutable_retry()->set_attempts(2);
    application.mutable_retry()->set_first_ms(10);
  }
  return settings;
}

RunTest::RunTest(const core::Settings& settings)
    : machine_(world_, model_, {.settings = settings, .disk_bytes = 256 * core::kMiB}, nullptr) {}

std::string RunTest::Take(const wire::Outcome& outcome) {
  const wire::Delivery delivery = flow_.Next();
  flow_.Answer(delivery, outcome);
  return delivery.turn().has_step() ? absl::StrCat("step ", delivery.turn().step())
                                    : EntryText(delivery.turn().input());
}

wire::Id RunTest::Open(const std::string& key, const wire::Outcome& outcome) {
  wire::Id start = Start(key);
  EXPECT_EQ(Take(outcome), "START in");
  return start;
}

void RunTest::RestartBroker() {
  machine_.Crash();
  machine_.Start();
  world_.RunFor(10 * kSettleTime);
}

admin::Response RunTest::Show(const std::string& key) {
  admin::Request request;
  request.mutable_show_run()->set_application(kFlow);
  request.mutable_show_run()->set_key(key);
  return admin_.Ask(request).response();
}

admin::Response RunTest::Change(const std::string& key, wire::RunChange::Action action) {
  admin::Request request;
  request.mutable_change_runs()->set_application(kFlow);
  request.mutable_change_runs()->set_action(action);
  request.mutable_change_runs()->add_runs()->set_key(key);
  if (action == wire::RunChange::SIGNAL) request.mutable_change_runs()->set_signal(kFlowSignal);
  return admin_.Ask(request).response();
}

admin::ApplicationStatus RunTest::StatusOfFlow() {
  admin::Request request;
  request.mutable_status();
  return admin_.Ask(request).response().status().applications().at(0);
}

admin::MessageReport RunTest::Trace(const wire::Id& id) {
  admin::Request request;
  *request.mutable_trace() = id;
  return admin_.Ask(request).response().messages().at(0);
}

wire::Answer RunTest::Cancel(const wire::Id& id) {
  admin::Request request;
  *request.mutable_cancel() = id;
  return admin_.Ask(request);
}

}  // namespace waybill::simulation
