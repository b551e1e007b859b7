#include "tests/simulation/actors.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/status.h"
#include "rpc/wire/topics.h"

namespace waybill::simulation {

namespace {

// Other questions have the number of the order that they cancel, or zero.
constexpr uint64_t kPurgeQuestion = UINT64_MAX;

}  // namespace

Actor::Actor(World& world, Model& model, Machine& machine, std::string application)
    : world_(world),
      model_(model),
      machine_(machine),
      application_(std::move(application)),
      incarnation_(world.Random()) {
  world_.In(0, [this] { Connect(); });
}

void Actor::Connect() {
  const auto on_frame = [this](const wire::Frame& frame) {
    if (frame.has_welcome()) {
      welcomed_ = true;
      OnWelcome(frame.welcome());
    }
    OnFrame(frame);
  };
  const auto pipe = std::make_shared<Pipe>(world_);
  end_ = pipe->Attach(0, {on_frame, [this] { Lose(); }});
  if (!machine_.Accept(pipe)) return pipe->Cut();
  wire::Frame frame;
  frame.mutable_hello()->set_protocol(wire::kProtocolVersion);
  frame.mutable_hello()->set_application(application_);
  frame.mutable_hello()->set_incarnation(incarnation_);
  Send(frame);
}

void Actor::Lose() {
  ++line_;
  end_.reset();
  if (std::exchange(welcomed_, false)) OnDisconnected();
  world_.In(world_.Between(5, 200), [this] { Connect(); });
}

void Actor::Restart() {
  if (!end_) return;
  end_->Abandon();
  incarnation_ = world_.Random();
  Lose();
}

void Sender::Place(size_t index, Millis ttl, bool twice) {
  const Order& order = model().orders()[index];
  wire::Message message;
  message.set_payload(absl::StrCat(index));
  message.set_key(order.key);
  message.set_delay_ms(order.delay);
  message.set_ttl_ms(ttl);
  if (order.bulk) message.set_method(kBulkMethod);
  if (order.awaited) message.set_interest(wire::AWAIT_RESULT);
  if (order.to.empty()) message.set_topic("news.today");
  if (order.rule == wire::DIRECT) return Call(index, std::move(message));
  if (twice) message.set_idempotency_key(message.payload());

  const std::string destination = order.to.empty() ? wire::kBrokerName : absl::StrCat(kWork, "@", order.to);
  auto& lane =
      lanes_.try_emplace({destination, order.rule}, world().Random(), destination, order.rule).first->second;
  for (int times = twice ? 2 : 1; times > 0; --times)
    lane.Push(wire::Message(message), {index, lane.next_sequence()});
  world().In(world().Latency(), [this] { Flush(); });
}

void Sender::Call(size_t index, wire::Message message) {
  Order& order = model().orders()[index];
  if (!connected()) {
    order.answer = Order::Answer::kRefused;
    return;
  }
  message.mutable_id()->set_stream(direct_stream_);
  message.mutable_id()->set_number(index + 1);
  message.set_destination(absl::StrCat(kWork, "@", order.to));
  message.set_ttl_ms(world().Between(5, 2000));
  direct_.insert(index);
  wire::Frame frame;
  *frame.add_calls() = std::move(message);
  Send(frame);
}

void Sender::Flush() {
  if (!connected()) return;
  wire::Frame frame;
  size_t bytes = 0;
  for (auto& [name, lane] : lanes_) lane.Fill(frame, {.messages = 16, .bytes = welcome_.lane_bytes()}, bytes);
  if (bytes > 0) Send(frame);
}

void Sender::Cancel(size_t index) {
  Order& order = model().orders()[index];
  if (!connected() || order.answer != Order::Answer::kAccepted || order.cancel != Order::Cancel::kNo) return;
  order.cancel = Order::Cancel::kMaybe;
  wire::Frame frame;
  frame.add_questions()->set_number(index + 1);
  *frame.mutable_questions(0)->mutable_request()->mutable_cancel() = order.id;
  Send(frame);
}

void Sender::Purge(const std::string& cursor) {
  if (!connected()) return;
  model().OnPurge(node());
  wire::Frame frame;
  wire::Question& question = *frame.add_questions();
  question.set_number(kPurgeQuestion);
  question.mutable_request()->mutable_purge()->set_application(kWork);
  question.mutable_request()->mutable_purge()->set_cursor(cursor);
  Send(frame);
}

void Sender::Ask(const admin::Request& request) {
  wire::Frame frame;
  *frame.add_questions()->mutable_request() = request;
  if (connected()) Send(frame);
}

void Sender::OnWelcome(const wire::Welcome& welcome) {
  const wire::Welcome last = std::exchange(welcome_, welcome);
  for (auto& [name, lane] : lanes_) {
    lane.Rewind();
    if (welcome.session() == last.session() &&
        (lane.rule() == wire::PERSISTENT || welcome.boot() == last.boot()))
      continue;
    lane.DropDoubtful([&](std::pair<size_t, uint64_t> ticket) {
      Order& order = model().orders()[ticket.first];
      if (order.answer != Order::Answer::kAccepted) order.answer = Order::Answer::kUnknown;
    });
  }
  wire::Frame frame;
  for (const auto& [id, index] : awaited_) *frame.add_awaits() = model().orders()[index].id;
  Send(frame);
}

void Sender::OnFrame(const wire::Frame& frame) {
  for (const wire::Receipt& receipt : frame.receipts()) {
    for (auto& [name, lane] : lanes_) {
      if (lane.id() != receipt.lane()) continue;
      lane.Confirm(receipt, [&](std::pair<size_t, uint64_t> ticket, const wire::Exception* exception) {
        OnReceipt(ticket.first, ToWire({node(), receipt.lane(), ticket.second}), exception);
      });
    }
  }
  for (const wire::Result& result : frame.results()) OnResult(result);
  for (const wire::Answer& answer : frame.answers()) {
    if (answer.number() == kPurgeQuestion) {
      if (!answer.response().cursor().empty()) Purge(answer.response().cursor());
    } else if (answer.number() != 0) {
      model().orders()[answer.number() - 1].cancel =
          answer.has_error() ? Order::Cancel::kNo : Order::Cancel::kYes;
    }
  }
  Flush();
}

void Sender::OnReceipt(size_t index, wire::Id id, const wire::Exception* exception) {
  Order& order = model().orders()[index];
  if (exception != nullptr && exception->has_refusal()) {
    if (order.answer == Order::Answer::kPending) order.answer = Order::Answer::kRefused;
    return;
  }
  if (exception != nullptr && exception->has_original()) id = exception->original();
  if (order.answer == Order::Answer::kAccepted && !wire::SameId(id, order.id) && model().IsPromised(order)) {
    model().Violation(absl::StrCat("the repeat of message ", index, " got an id of its own"));
  }
  order.answer = Order::Answer::kAccepted;
  order.id = std::move(id);
  if (order.to.empty()) order.copies = exception == nullptr ? 0 : static_cast<int>(exception->subscribers());
  if (order.awaited) awaited_[wire::IdText(order.id)] = index;
}

void Sender::OnResult(const wire::Result& result) {
  if (result.id().stream() != direct_stream_) {
    if (const auto awaited = awaited_.extract(wire::IdText(result.id())))
      model().orders()[awaited.mapped()].result = result;
    return;
  }
  direct_.erase(result.id().number() - 1);
  Order& order = model().orders()[result.id().number() - 1];
  order.result = result;
  order.answer =
      result.error().progress() == wire::DID_NOT_RUN ? Order::Answer::kRefused : Order::Answer::kUnknown;
  if (!result.has_error()) order.answer = Order::Answer::kAccepted;
}

void Sender::OnDisconnected() {
  for (const size_t index : std::exchange(direct_, {}))
    model().orders()[index].answer = Order::Answer::kUnknown;
}

void Worker::OnWelcome(const wire::Welcome& /*welcome*/) {
  wire::Frame frame;
  frame.mutable_credit()->set_window(static_cast<uint32_t>(world().Between(1, 12)));
  wire::Offer& offer = *frame.add_questions()->mutable_offer();
  offer.set_takes_anything(true);
  wire::Offer::Method& bulk = *offer.add_methods();
  bulk.set_name(kBulkMethod);
  bulk.set_bulk_messages(static_cast<uint32_t>(world().Between(2, 6)));
  bulk.set_bulk_bytes(100);
  Send(frame);
}

void Worker::OnFrame(const wire::Frame& frame) {
  for (const wire::Delivery& delivery : frame.deliveries()) {
    wire::Frame answer;
    *answer.add_outcomes() = Handle(delivery);
    world().In(world().Latency(), [this, answer, delivered_on = line()] {
      if (line() == delivered_on) Send(answer);
    });
  }
}

wire::Outcome Worker::Handle(const wire::Delivery& delivery) {
  wire::Outcome outcome;
  outcome.set_token(delivery.token());
  for (const wire::Message& message : delivery.messages()) {
    const size_t index = std::stoul(message.payload());
    model().OnRun(index);
    const Order& order = model().orders()[index];
    if (order.runs <= order.retries || order.fails_finally) {
      outcome.set_verdict(order.fails_finally ? wire::Outcome::FAIL : wire::Outcome::RETRY);
      *outcome.mutable_error() = wire::Encode(absl::AbortedError("not now"), wire::RAN);
    }
  }
  // A failed outcome has its entries and its state too, none of which may commit.
  const int count = delivery.has_state() ? std::stoi(delivery.state().value()) : 0;
  if (!delivery.messages(0).key().empty()) outcome.mutable_state()->set_value(absl::StrCat(count + 1));
  outcome.set_reply(delivery.messages(0).payload());
  for (const wire::Message& message : delivery.messages()) AddEntry(message, count, outcome);
  return outcome;
}

void Worker::AddEntry(const wire::Message& handled, int count, wire::Outcome& outcome) {
  wire::Message& entry = *outcome.add_sends();
  *entry.mutable_id() = ToWire({node(), stream_, ++last_number_});
  entry.set_destination(kLedger);
  entry.set_payload(absl::StrCat(handled.payload(), " ", count));
}

}  // namespace waybill::simulation
