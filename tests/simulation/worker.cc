#include "tests/simulation/worker.h"

#include "absl/strings/str_cat.h"
#include "google/protobuf/descriptor.pb.h"
#include "rpc/wire/features.h"
#include "rpc/wire/framing.h"
#include "rpc/wire/status.h"
#include "tests/support/runs.h"
#include "waybill/wire_id.h"

namespace waybill::simulation {
namespace {

// So that one handler can name what another sends.
wire::Id IdOfSend(const std::string& node, size_t index) {
  constexpr uint64_t kStream = 0x5e4d;
  return ToWire({node, kStream, index + 1});
}

// As an endpoint with reflection offers it.
wire::Schema SchemaOf(Worker::Release release) {
  google::protobuf::FileDescriptorSet files;
  google::protobuf::FileDescriptorProto& file = *files.add_file();
  file.set_name("work.proto");
  file.set_package("simulation");
  file.add_message_type()->set_name("Request");
  google::protobuf::ServiceDescriptorProto& work = *file.add_service();
  work.set_name("Work");
  for (const std::string name : {"Many", "Continue", "New"}) {
    if (name == "New" && release != Worker::Release::kNew) continue;
    google::protobuf::MethodDescriptorProto& added = *work.add_method();
    added.set_name(name);
    added.set_input_type("Request");
    added.set_output_type("Request");
  }
  wire::Schema schema;
  schema.add_services()->set_name("simulation.Work");
  schema.set_files(files.SerializeAsString());
  return schema;
}

void AddRelease(Worker::Release release, wire::Offer& offer) {
  *offer.mutable_schema() = SchemaOf(release);
  wire::Offer::Subscriptions& subscriptions = *offer.mutable_subscriptions();
  if (release != Worker::Release::kNew) return;
  subscriptions.add_all()->set_pattern(kNewTopic);
  subscriptions.mutable_all(0)->set_method(kNewEvent);
}

}  // namespace

void Worker::AddCredit(wire::Frame& frame) {
  frame.mutable_credit()->set_window(static_cast<uint32_t>(world().Between(least_credit_, 12)));
  frame.mutable_credit()->set_round(round_);
  frame.mutable_credit()->set_started(last_started_);
}

void Worker::ChangeCredit(uint32_t least) {
  least_credit_ = std::max(least_credit_, least);
  if (!connected()) return;
  ++round_;
  wire::Frame frame;
  AddCredit(frame);
  Send(frame);
}

void Worker::Deploy(Release release) {
  release_ = release;
  Restart(/*silently=*/world().Chance(30));
}

void Worker::OnWelcome(const wire::Welcome& /*welcome*/) {
  last_started_ = 0;
  wire::Frame frame;
  AddCredit(frame);
  wire::Offer& offer = *frame.add_questions()->mutable_offer();
  offer.set_takes_anything(true);
  if (world().Chance(50)) wire::ListFeatures(offer);
  wire::Offer::Method& bulk = *offer.add_methods();
  bulk.set_name(kBulkMethod);
  bulk.set_bulk_messages(static_cast<uint32_t>(world().Between(2, 6)));
  bulk.set_bulk_bytes(10'000);
  if (release_ != Release::kPlain) AddRelease(release_, offer);
  // The broker skips its check of the schema for an offer without a number.
  frame.mutable_questions(0)->set_number(world().Between(0, 1));
  Send(frame);
}

void Worker::OnFrame(const wire::Frame& frame) {
  const wire::Frame plain = test_support::WithoutRuns(frame);
  for (const wire::Delivery& delivery : plain.deliveries()) {
    if (delivery.messages(0).rule() != wire::DIRECT) {
      if (delivery.round() != round_) continue;
      if (std::exchange(last_started_, delivery.token()) > delivery.token())
        model().Violation("deliveries came out of order");
    }
    Millis time = world().Latency();
    wire::Frame answer;
    const wire::Outcome outcome = Handle(delivery, time);
    const bool is_plain =
        outcome.ByteSizeLong() == wire::NumberFieldSize(wire::Outcome::kTokenFieldNumber, outcome.token());
    is_plain&& world().Chance(50) ? answer.add_acknowledgements(outcome.token())
                                  : void(*answer.add_outcomes() = outcome);
    world().In(time, [this, answer = std::move(answer), delivered_on = connection_number()] {
      if (connection_number() == delivered_on) Send(answer);
    });
  }
}

// A failed outcome has its entries, sends and state too, none of which may commit.
wire::Outcome Worker::Handle(const wire::Delivery& delivery, Millis& time) {
  wire::Outcome outcome;
  outcome.set_token(delivery.token());
  const wire::Message& first = delivery.messages(0);
  if (first.has_request_status()) {
    AddEntry(first, -1, outcome);
    return outcome;
  }
  const int count = delivery.has_state() ? std::stoi(delivery.state().value()) : 0;
  if (!first.key().empty() && !model().allowances().handlers_keep_no_state)
    outcome.mutable_state()->set_value(absl::StrCat(count + 1));
  if (first.interest() != wire::ONE_WAY) outcome.set_reply(first.payload());
  for (const wire::Message& message : delivery.messages()) Handle(message, count, outcome, time);
  return outcome;
}

void Worker::Handle(const wire::Message& message, int count, wire::Outcome& outcome, Millis& time) {
  model().OnRun(message);
  const Call& call = model().CallOf(message);
  time += call.handling_time;
  if (call.needs_new_release) {
    ++model().report().new_release_calls;
    if (release_ != Release::kNew)
      model().Violation(absl::StrCat("message ", call.index, " went to the old release"));
  }
  if (call.runs <= call.retries || call.fails_finally) {
    outcome.set_verdict(call.fails_finally ? wire::Outcome::FAIL : wire::Outcome::RETRY);
    *outcome.mutable_error() = wire::Encode(absl::AbortedError("not now"), wire::RAN);
    if (call.retry_after) outcome.set_retry_after_ms(*call.retry_after);
    outcome.set_throttle(call.throttle);
  }
  AddEntry(message, count, outcome);
  for (const std::optional<size_t>& sent : {call.sends, call.also_sends}) {
    if (sent) AddSend(model().calls()[*sent], outcome);
  }
  if (!call.cancels) return;
  model().calls()[*call.cancels].cancel_requested = true;
  *outcome.add_cancels() = IdOfSend(node(), *call.cancels);
}

void Worker::AddEntry(const wire::Message& handled, int count, wire::Outcome& outcome) {
  wire::Message& entry = *outcome.add_sends();
  *entry.mutable_id() = ToWire({node(), stream_, ++last_number_});
  entry.set_destination(kLedger);
  entry.set_payload(absl::StrCat(handled.correlation(), " ", count));
}

void Worker::AddSend(Call& call, wire::Outcome& outcome) {
  wire::Message& send = *outcome.add_sends() = call.ToMessage();
  *send.mutable_id() = call.id = IdOfSend(node(), call.index);
  send.set_destination(call.Destination());
  if (!call.undoes) return;
  *send.mutable_undo()->mutable_request() = IdOfSend(node(), *call.undoes);
  send.mutable_undo()->set_requested_at_ms(kEpoch + call.sent_at);
}

void RouterWorker::OnWelcome(const wire::Welcome& /*welcome*/) {
  wire::Frame frame;
  frame.mutable_credit()->set_window(2);
  frame.add_questions()->mutable_offer()->set_router_batch(static_cast<uint32_t>(world().Between(1, 8)));
  Send(frame);
}

void RouterWorker::OnFrame(const wire::Frame& frame) {
  for (const wire::Delivery& delivery : frame.deliveries()) {
    wire::Frame answer;
    wire::Outcome& outcome = *answer.add_outcomes();
    outcome.set_token(delivery.token());
    for (const wire::Message& message : delivery.messages())
      outcome.add_moves()->add_destinations(absl::StrCat(kWork, "@", model().CallOf(message).to));
    Send(answer);
  }
}

}  // namespace waybill::simulation
