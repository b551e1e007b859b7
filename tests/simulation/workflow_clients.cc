#include "tests/simulation/workflow_clients.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/storage/records/journal.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/status.h"

namespace waybill::simulation {
namespace {

wire::Outcome FailedAttempt(const absl::Status& error) {
  wire::Outcome outcome;
  outcome.set_verdict(wire::Outcome::RETRY);
  outcome.set_hold(wire::IsHeld(error));
  *outcome.mutable_error() = wire::Encode(error, wire::RAN);
  return outcome;
}

wire::Frame OfferFrame(const wire::Offer& offer, uint32_t window) {
  wire::Frame frame;
  frame.mutable_credit()->set_window(window);
  *frame.add_questions()->mutable_offer() = offer;
  return frame;
}

}  // namespace

std::vector<wire::JournalEntry> JournalOn(const store::Reader& disk, uint64_t run, uint32_t end) {
  records::Reader reader(disk);
  const records::JournalPage page = records::ReadJournal(reader, {run, 0, end});
  return {page.entries.begin(), page.entries.end()};
}

void FlowWorker::Deploy(Fault fault) {
  fault_ = fault;
  Restart(/*silently=*/false);
}

void FlowWorker::OnWelcome(const wire::Welcome& /*welcome*/) {
  frames_.clear();
  Send(OfferFrame(FlowOffer(), static_cast<uint32_t>(world().Between(2, 12))));
}

void FlowWorker::OnFrame(const wire::Frame& frame) {
  counts_.interruptions += frame.interruptions_size();
  for (const wire::Delivery& delivery : frame.deliveries()) {
    wire::Frame answer;
    *answer.add_outcomes() = Handle(delivery);
    answer.mutable_outcomes(0)->set_token(delivery.token());
    const bool is_slow = delivery.turn().has_step() && world().Chance(20);
    world().In(is_slow ? world().Between(0, 1500) : world().Latency(),
               [this, answer, delivered_on = connection_number()] {
                 if (connected() && connection_number() == delivered_on) Send(answer);
               });
  }
}

FlowWorker::Frame* FlowWorker::CatchUp(const wire::Turn& turn) {
  if (turn.first_entry() == 0)
    frames_.insert_or_assign(turn.run(), Frame{WorkflowProgram(turn.run()), turn.committed_token()});
  const auto found = frames_.find(turn.run());
  const uint32_t end = turn.first_entry() + static_cast<uint32_t>(turn.entries_size());
  if (found == frames_.end() || found->second.token != turn.committed_token() ||
      found->second.program.size() < turn.first_entry() || found->second.program.size() > end ||
      (turn.first_entry() > 0 && world().Chance(3)))
    return nullptr;
  ++(turn.first_entry() > 0 ? counts_.warm_turns : counts_.cold_turns);
  WorkflowProgram& program = found->second.program;
  if (!program.Replay(turn.first_entry(), {turn.entries().begin(), turn.entries().end()}))
    model().Violation(absl::StrCat("a turn of run ", turn.run(), " does not follow from the one before"));
  // The run may have ended since, and a nearly full disk then keeps no journal.
  const std::vector<wire::JournalEntry> stored = JournalOn(machine_.disk(), turn.run(), end);
  if (!stored.empty() && !program.Replay(0, stored))
    model().Violation(absl::StrCat("a worker's journal of run ", turn.run(), " is not the one on disk"));
  return &found->second;
}

wire::Outcome FlowWorker::Handle(const wire::Delivery& delivery) {
  const wire::Turn& turn = delivery.turn();
  if (!delivery.has_turn()) model().Violation("a workflow got a delivery without a turn");
  if (fault_ == Fault::kMismatch)
    return FailedAttempt(wire::AsHeld(absl::FailedPreconditionError("another step")));
  if (fault_ == Fault::kFailsResults && turn.input().kind() == wire::JournalEntry::RESULT)
    return FailedAttempt(absl::InternalError("a bug"));
  Frame* frame = CatchUp(turn);
  wire::Outcome outcome;
  if (frame == nullptr) {
    outcome.mutable_turn()->set_needs_journal(true);
  } else if (turn.has_step()) {
    outcome = RunStep(delivery, *frame);
  } else {
    frame->token = delivery.token();
    outcome = frame->program.Take(turn.input());
  }
  return outcome;
}

wire::Outcome FlowWorker::RunStep(const wire::Delivery& delivery, Frame& frame) {
  if (world().Chance(20)) return FailedAttempt(absl::UnavailableError("not now"));
  wire::JournalEntry result;
  result.set_kind(wire::JournalEntry::RESULT);
  result.set_step(delivery.turn().step());
  result.set_at_ms(delivery.turn().now_ms());
  wire::Outcome outcome;
  if (world().Chance(70)) {
    frame.token = delivery.token();
    outcome = frame.program.Take(result);
    outcome.mutable_turn()->set_continued(true);
  }
  *outcome.mutable_turn()->mutable_result() = std::move(result);
  return outcome;
}

void FlowService::OnWelcome(const wire::Welcome& /*welcome*/) {
  wire::Offer offer;
  offer.set_takes_anything(true);
  Send(OfferFrame(offer, 4));
}

void FlowService::OnFrame(const wire::Frame& frame) {
  counts_.interruptions += frame.interruptions_size();
  for (const wire::Delivery& delivery : frame.deliveries()) {
    if (delivery.messages(0).has_undo()) model().Violation("a cancel went to a handler");
    wire::Frame answer;
    wire::Outcome& outcome = *answer.add_outcomes();
    if (world().Chance(20)) {
      outcome = FailedAttempt(absl::UnavailableError("not now"));
    } else {
      wire::Message& entry = *outcome.add_sends();
      entry.mutable_id()->set_stream(stream_);
      entry.mutable_id()->set_number(++last_id_);
      entry.set_destination(kLedger);
      entry.set_payload("call " + wire::IdText(delivery.messages(0).id()));
    }
    outcome.set_token(delivery.token());
    world().In(world().Chance(30) ? world().Between(0, 3000) : world().Latency(),
               [this, answer, delivered_on = connection_number()] {
                 if (connected() && connection_number() == delivered_on) Send(answer);
               });
  }
}

wire::Id FlowStarter::Call(const char* method, const std::string& key, const std::string& payload) {
  wire::Message message;
  message.set_method(method);
  message.set_key(key);
  message.set_payload(payload);
  message.set_interest(wire::KEEP_RESULT);
  if (world().Chance(20)) message.set_priority(wire::HIGH);
  if (world().Chance(20)) message.set_idempotency_key(absl::StrCat(lane_.next_sequence()));
  const wire::Id id = ToWire({node(), lane_.id(), lane_.next_sequence()});
  lane_.Push(std::move(message), key);
  Flush();
  return id;
}

void FlowStarter::OnFrame(const wire::Frame& frame) {
  for (const wire::Receipt& receipt : frame.receipts()) {
    lane_.Confirm(receipt, [&](const std::string& key, const wire::Exception* exception) {
      if (exception != nullptr && exception->has_refusal()) refused_.insert(key);
    });
  }
  Flush();
}

void FlowStarter::Flush() {
  if (!connected()) return;
  wire::OutgoingFrame frame;
  size_t bytes = 0;
  lane_.Fill(frame, {.messages = 1000, .bytes = core::kMiB}, bytes);
  if (bytes > 0) Send(std::move(frame).Decode());
}

void FlowOperator::Ask(const admin::Request& request) {
  if (!connected()) return;
  wire::Frame frame;
  *frame.add_questions()->mutable_request() = request;
  Send(frame);
}

void FlowOperator::LookAtRuns() {
  admin::Request request;
  request.set_node(node());
  request.mutable_list_runs()->set_application(kFlow);
  request.mutable_list_runs()->add_states(wire::RunReport::RUNNING);
  request.mutable_list_runs()->add_states(wire::RunReport::HELD);
  request.mutable_list_runs()->set_limit(1000);
  Ask(request);
}

void FlowOperator::MovePartition(uint32_t partition, const std::string& to) {
  admin::Request request;
  request.mutable_move_partition()->set_application(kFlow);
  request.mutable_move_partition()->set_partition(partition);
  request.mutable_move_partition()->set_node(to);
  Ask(request);
}

void FlowOperator::Change(const wire::RunReport& run, wire::RunChange::Action action) {
  admin::Request request;
  request.mutable_change_runs()->set_application(kFlow);
  request.mutable_change_runs()->set_action(action);
  request.mutable_change_runs()->add_runs()->set_key(run.key());
  Ask(request);
}

void FlowOperator::OnFrame(const wire::Frame& frame) {
  for (const wire::Answer& answer : frame.answers()) {
    for (const wire::RunReport& run : answer.response().runs()) {
      if (run.state() == wire::RunReport::HELD) {
        ++counts_.holds;
        // The others must go on by themselves when an instance connects.
        if (run.error().code() != static_cast<int>(absl::StatusCode::kFailedPrecondition))
          Change(run, wire::RunChange::RESUME);
      }
      const int64_t choice = run.key().starts_with('x') ? world().Between(0, 4) : 0;
      admin::Request cancel;
      *cancel.mutable_cancel() = run.start();
      if (choice == 1) Ask(cancel);
      if (choice == 2) Change(run, wire::RunChange::CANCEL);
      if (choice == 3) Change(run, wire::RunChange::TERMINATE);
    }
  }
}

}  // namespace waybill::simulation
