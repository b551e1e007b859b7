#include "tests/simulation/partition_clients.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/status.h"
#include "waybill/wire_id.h"

namespace waybill::simulation {

void DiaryWorker::Offer() {
  wire::Frame frame;
  frame.mutable_credit()->set_window(16);
  frame.add_questions()->mutable_offer()->set_takes_anything(true);
  Send(frame);
}

wire::Outcome DiaryWorker::Handle(const wire::Delivery& delivery) {
  const wire::Message& call = delivery.messages(0);
  if (call.has_partition()) model().Violation("a handler has seen a partition's mark");
  wire::Outcome outcome;
  const bool fails = call.payload().starts_with('d') && !behaviour_.accepts_all;
  if (fails || world().Chance(behaviour_.retry_percent)) {
    outcome.set_verdict(fails ? wire::Outcome::FAIL : wire::Outcome::RETRY);
    *outcome.mutable_error() = wire::Encode(absl::UnavailableError("not now"), wire::RAN);
    return outcome;
  }
  ++handled_;
  outcome.set_reply(call.payload());
  if (call.key().empty()) return outcome;
  outcome.mutable_state()->set_type("simulation.Diary");
  outcome.mutable_state()->set_value(
      absl::StrCat(delivery.state().value(), call.has_request_status() ? "+" : "", call.payload(), " "));
  if (!call.payload().starts_with('c') || call.has_request_status()) return outcome;
  wire::Message& send = *outcome.add_sends();
  send.mutable_id()->set_stream(stream_);
  send.mutable_id()->set_number(++last_id_);
  send.set_destination(kEcho);
  send.set_payload(call.payload());
  send.set_delay_ms(world().Between(0, 300));
  send.mutable_continuation()->set_method("simulation.Diary/Continue");
  return outcome;
}

void DiaryWorker::OnFrame(const wire::Frame& frame) {
  // Its node may not have the application yet.
  if (!frame.answers().empty() && frame.answers(0).has_error()) {
    world().In(200, [this, refused_on = connection_number()] {
      if (connected() && connection_number() == refused_on) Offer();
    });
  }
  for (const wire::Delivery& delivery : frame.deliveries()) {
    wire::Frame answer;
    *answer.add_outcomes() = Handle(delivery);
    answer.mutable_outcomes(0)->set_token(delivery.token());
    world().In(world().Latency(), [this, answer, delivered_on = connection_number()] {
      if (connected() && connection_number() == delivered_on) Send(answer);
    });
  }
}

wire::Offer ScriptedInstance::AnyMethod() {
  wire::Offer offer;
  offer.set_takes_anything(true);
  offer.set_takes_streams(true);
  return offer;
}

void ScriptedInstance::OnWelcome(const wire::Welcome& /*welcome*/) {
  wire::Frame frame;
  frame.mutable_credit()->set_window(8);
  *frame.add_questions()->mutable_offer() = offer_;
  Send(frame);
}

void ScriptedInstance::OnFrame(const wire::Frame& frame) {
  for (const wire::Delivery& delivery : frame.deliveries()) {
    deliveries_.push_back(delivery.messages(0).payload());
    wire::Frame answer;
    answer.add_outcomes()->set_token(delivery.token());
    handler_(delivery.messages(0), answer);
    if (answer.outcomes().empty()) running_.push_back(delivery.token());
    Send(answer);
  }
}

void ScriptedInstance::EndOldestHandler(wire::Outcome::Verdict verdict) {
  if (running_.empty()) return model().Violation("no handler runs");
  wire::Frame frame;
  wire::Outcome& outcome = *frame.add_outcomes();
  outcome.set_token(running_.front());
  outcome.set_verdict(verdict);
  running_.pop_front();
  Send(frame);
}

wire::Id DiaryCaller::Queue(wire::Message message) {
  const wire::Id id = ToWire({node(), lane_.id(), lane_.next_sequence()});
  std::string payload = message.payload();
  lane_.Push(std::move(message), std::move(payload));
  Flush();
  return id;
}

void DiaryCaller::CallDirectly(const std::string& key, const std::string& payload,
                               wire::Streaming streaming) {
  if (!connected()) return;
  direct_payloads_.push_back(payload);
  direct_calls_[payload] = false;
  wire::Frame frame;
  wire::Message& call = *frame.add_calls();
  call.mutable_id()->set_stream(direct_stream_);
  call.mutable_id()->set_number(direct_payloads_.size());
  call.set_rule(wire::DIRECT);
  call.set_destination(kDiary);
  call.set_key(key);
  call.set_payload(payload);
  call.set_ttl_ms(5000);
  call.set_streaming(streaming);
  if (streaming != wire::UNARY) call.set_method("simulation.Diary/Follow");
  Send(frame);
}

void DiaryCaller::Ask(const admin::Request& request) {
  wire::Question question;
  *question.mutable_request() = request;
  Ask(std::move(question));
}

void DiaryCaller::Ask(wire::Question question) {
  answer_.reset();
  if (!connected()) return;
  question.set_number(++last_question_);
  wire::Frame frame;
  *frame.add_questions() = std::move(question);
  Send(frame);
}

wire::Answer DiaryCaller::AskAndWait(const admin::Request& request) {
  Ask(request);
  return Wait();
}

wire::Answer DiaryCaller::AskAndWait(const wire::Question& question) {
  Ask(question);
  return Wait();
}

wire::Answer DiaryCaller::Wait() {
  for (int waited = 0; !answer_ && waited < 5000; ++waited) world().RunFor(1);
  wire::Answer none;
  *none.mutable_error() = wire::Encode(absl::UnknownError("no answer"), wire::MAY_HAVE_RUN);
  return answer_.value_or(none);
}

void DiaryCaller::OnFrame(const wire::Frame& frame) {
  for (const wire::Receipt& receipt : frame.receipts()) {
    lane_.Confirm(receipt, [&](const std::string& payload, const wire::Exception* exception) {
      if (exception != nullptr && exception->has_refusal())
        model().Violation(absl::StrCat(payload, " was refused: ", exception->refusal().message()));
    });
  }
  for (const wire::Result& result : frame.results()) {
    results_.push_back(result);
    if (result.id().stream() == direct_stream_)
      direct_calls_[direct_payloads_.at(result.id().number() - 1)] = !result.has_error();
  }
  for (const wire::Answer& answer : frame.answers()) {
    if (answer.number() == last_question_) answer_ = answer;
  }
  Flush();
}

void DiaryCaller::Flush() {
  if (!connected()) return;
  wire::OutgoingFrame frame;
  size_t bytes = 0;
  lane_.Fill(frame, {.messages = 1000, .bytes = core::kMiB}, bytes);
  if (bytes > 0) Send(std::move(frame).Decode());
}

}  // namespace waybill::simulation
