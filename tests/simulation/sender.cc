#include "tests/simulation/sender.h"

#include "rpc/wire/ids.h"

namespace waybill::simulation {

void Sender::Start(Call& call, bool twice) {
  if (call.rule == wire::DIRECT) return StartDirect(call);
  wire::Message message = call.ToMessage();
  if (twice) message.set_idempotency_key(message.correlation());
  auto& lane =
      lanes_.try_emplace({call.Destination(), call.rule}, world().Random(), call.Destination(), call.rule)
          .first->second;
  for (int times = twice ? 2 : 1; times > 0; --times)
    lane.Push(wire::Message(message), {call.index, lane.next_sequence()});
  world().In(world().Latency(), [this] { Flush(); });
}

void Sender::StartDirect(Call& call) {
  if (!connected()) {
    call.answer = Call::Answer::kRefused;
    return;
  }
  wire::Frame frame;
  wire::Message& message = *frame.add_calls() = call.ToMessage();
  message.mutable_id()->set_stream(direct_stream_);
  message.mutable_id()->set_number(call.index + 1);
  message.set_destination(call.Destination());
  message.set_ttl_ms(world().Between(5, 2000));
  direct_.insert(call.index);
  Send(frame);
}

void Sender::Flush() {
  while (connected()) {
    wire::OutgoingFrame frame;
    size_t bytes = 0;
    for (auto& [name, lane] : lanes_)
      lane.Fill(frame, {.messages = 32, .bytes = welcome_.lane_bytes()}, bytes);
    if (bytes == 0) return;
    Send(std::move(frame).Decode());
  }
}

void Sender::Cancel(Call& call) {
  if (!connected() || call.answer != Call::Answer::kAccepted) return;
  call.cancel_requested = true;
  wire::Frame frame;
  frame.add_questions()->set_number(call.index);
  *frame.mutable_questions(0)->mutable_request()->mutable_cancel() = call.id;
  Send(frame);
}

void Sender::OnWelcome(const wire::Welcome& welcome) {
  const wire::Welcome last = std::exchange(welcome_, welcome);
  for (auto& [name, lane] : lanes_) {
    lane.Rewind();
    if (welcome.session() == last.session() &&
        (lane.rule() == wire::PERSISTENT || welcome.boot() == last.boot()))
      continue;
    lane.DropDoubtful([&](Ticket ticket) {
      Call& call = model().calls()[ticket.first];
      if (call.answer != Call::Answer::kAccepted) call.answer = Call::Answer::kUnknown;
    });
  }
  wire::Frame frame;
  for (const auto& [id, index] : awaited_) *frame.add_awaits() = model().calls()[index].id;
  Send(frame);
}

void Sender::OnFrame(const wire::Frame& frame) {
  for (const wire::Receipt& receipt : frame.receipts()) {
    for (auto& [name, lane] : lanes_) {
      if (lane.id() != receipt.lane()) continue;
      lane.Confirm(receipt, [&](Ticket ticket, const wire::Exception* exception) {
        OnReceipt(model().calls()[ticket.first], ToWire({node(), receipt.lane(), ticket.second}), exception);
      });
    }
  }
  for (const wire::Result& result : frame.results()) OnResult(result);
  for (const wire::Answer& answer : frame.answers())
    model().calls()[answer.number()].cancel_confirmed |= !answer.has_error();
  Flush();
}

void Sender::OnReceipt(Call& call, wire::Id id, const wire::Exception* exception) {
  if (exception != nullptr && exception->has_refusal()) {
    if (call.answer == Call::Answer::kPending) call.answer = Call::Answer::kRefused;
    return;
  }
  if (exception != nullptr && exception->has_original()) id = exception->original();
  if (call.answer == Call::Answer::kAccepted && !wire::SameId(id, call.id) && model().IsPromised(call))
    model().Violation("the repeat of message " + std::to_string(call.index) + " got an id of its own");
  call.answer = Call::Answer::kAccepted;
  call.id = std::move(id);
  if (call.path == Call::Path::kEvent)
    call.copies = exception == nullptr ? 0 : static_cast<int>(exception->subscribers());
  if (call.interest == wire::AWAIT_RESULT) awaited_[wire::IdText(call.id)] = call.index;
}

void Sender::OnResult(const wire::Result& result) {
  if (result.id().stream() != direct_stream_) {
    if (const auto awaited = awaited_.extract(wire::IdText(result.id())))
      model().calls()[awaited.mapped()].result = result;
    return;
  }
  direct_.erase(result.id().number() - 1);
  Call& call = model().calls()[result.id().number() - 1];
  call.result = result;
  call.answer =
      result.error().progress() == wire::DID_NOT_RUN ? Call::Answer::kRefused : Call::Answer::kUnknown;
  if (!result.has_error()) call.answer = Call::Answer::kAccepted;
}

void Sender::OnDisconnected() {
  for (const size_t index : std::exchange(direct_, {}))
    model().calls()[index].answer = Call::Answer::kUnknown;
}

}  // namespace waybill::simulation
