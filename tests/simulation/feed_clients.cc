#include "tests/simulation/feed_clients.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/status.h"

namespace waybill::simulation {

LaneSender::LaneSender(World& world, Model& model, Machine& machine, std::string destination,
                       std::function<std::optional<wire::Message>()> next,
                       std::function<void(const wire::Id&)> on_accepted)
    : Client(world, model, machine, "Sender"),
      destination_(std::move(destination)),
      next_(std::move(next)),
      on_accepted_(std::move(on_accepted)) {}

void LaneSender::SendOpen() {
  if (!open_) open_ = next_();
  if (!open_ || !connected()) return;
  wire::Frame frame;
  wire::Batch& batch = *frame.add_batches();
  batch.set_lane(lane_);
  batch.set_destination(destination_);
  batch.set_first_sequence(sequence_);
  batch.set_confirmed(sequence_ - 1);
  *batch.add_messages() = *open_;
  Send(frame);
}

void LaneSender::OnFrame(const wire::Frame& frame) {
  for (const wire::Receipt& receipt : frame.receipts()) {
    if (receipt.sequence() != sequence_) continue;
    const wire::Id id = ToWire({node(), lane_, sequence_++});
    if (std::ranges::none_of(receipt.exceptions(), &wire::Exception::has_refusal)) {
      open_.reset();
      on_accepted_(id);
    }
    world().In(world().Between(20, 400), [this] { SendOpen(); });
  }
}

void AskingClient::Ask(wire::Question question, std::function<void(wire::Answer)> then) {
  question.set_number(++last_number_);
  open_.emplace(last_number_, std::move(then));
  wire::Frame frame;
  *frame.add_questions() = std::move(question);
  Send(frame);
}

void AskingClient::Later(Millis delay, std::function<void()> event) {
  world().In(delay, [this, on = connection_number(), event = std::move(event)] {
    if (connected() && connection_number() == on) event();
  });
}

void AskingClient::OnFrame(const wire::Frame& frame) {
  for (const wire::Answer& answer : frame.answers()) {
    if (const auto open = open_.extract(answer.number())) open.mapped()(answer);
  }
}

void StreamWorker::OnWelcome(const wire::Welcome& /*welcome*/) {
  wire::Frame frame;
  frame.mutable_credit()->set_window(8);
  wire::Offer& offer = *frame.add_questions()->mutable_offer();
  offer.set_takes_anything(true);
  offer.set_takes_streams(true);
  Send(frame);
}

void StreamWorker::OnFrame(const wire::Frame& frame) {
  AskingClient::OnFrame(frame);
  for (const wire::Delivery& delivery : frame.deliveries()) Start(delivery);
}

void StreamWorker::Start(const wire::Delivery& delivery) {
  const StreamJob& job = jobs_.at(std::stoul(delivery.messages(0).payload()));
  const uint64_t attempt = world().Random();
  wire::Question question;
  wire::ReplyWrite& next = *question.mutable_reply_write();
  next.set_token(delivery.token());
  *next.mutable_id() = delivery.messages(0).id();
  next.set_first(1);
  if (world().Chance(50)) return Write(job, next, attempt);
  Ask(question, [this, &job, next, attempt](const wire::Answer& answer) mutable {
    if (answer.stored_replies() < job.seen.size())
      model().Violation("a reply that was read is no longer stored");
    counts_.resumed_attempts += answer.stored_replies() > 0 ? 1 : 0;
    next.set_first(answer.stored_replies() + 1);
    Write(job, next, attempt);
  });
}

void StreamWorker::Write(const StreamJob& job, const wire::ReplyWrite& next, uint64_t attempt) {
  if (next.first() > job.replies)
    return Finish(next.token(), job.fails ? wire::Outcome::FAIL : wire::Outcome::DONE);
  if (world().Chance(2)) return Finish(next.token(), wire::Outcome::RETRY);
  wire::Question question;
  wire::ReplyWrite& write = *question.mutable_reply_write() = next;
  const uint64_t end = std::min<uint64_t>(next.first() + world().Between(1, 12), job.replies + 1);
  for (uint64_t number = next.first(); number < end; ++number)
    write.add_items(absl::StrCat(number, " ", attempt, " ", std::string(world().Between(0, 200), 'r')));
  Ask(question, [this, &job, after = next, attempt, end](const wire::Answer& answer) mutable {
    if (answer.has_error()) return model().Violation("a write was refused: " + answer.error().message());
    counts_.repeated_attempts += after.first() == 1 && answer.stored_replies() >= end ? 1 : 0;
    after.set_first(end);
    Later(world().Between(0, 400), [this, &job, after, attempt] { Write(job, after, attempt); });
  });
}

void StreamWorker::Finish(uint64_t token, wire::Outcome::Verdict verdict) {
  wire::Frame frame;
  wire::Outcome& outcome = *frame.add_outcomes();
  outcome.set_token(token);
  outcome.set_verdict(verdict);
  if (verdict != wire::Outcome::DONE)
    *outcome.mutable_error() = wire::Encode(absl::InvalidArgumentError("a bad job"), wire::RAN);
  Send(frame);
}

void StreamFollower::OnWelcome(const wire::Welcome& /*welcome*/) {
  if (has_ended_) return;
  cursor_.emplace(job_.id, position_);
  AskOn();
}

void StreamFollower::AskOn() {
  Ask(cursor_->NextQuestion(), [this](wire::Answer answer) {
    const wire::ReplyPage page = cursor_->OnAnswer(std::move(answer));
    for (const std::string& reply : page.items()) OnReply(reply);
    if (page.ended()) return OnEnd(page);
    Later(cursor_->pause_ms() + (world().Chance(5) ? world().Between(0, 8000) : 0), [this] { AskOn(); });
  });
}

void StreamFollower::OnReply(const std::string& reply) {
  const std::vector<std::string> parts = absl::StrSplit(reply, ' ');
  if (std::stoull(parts[0]) != ++position_)
    return model().Violation(absl::StrCat("reply ", parts[0], " came in place of ", position_));
  if (position_ > job_.seen.size()) job_.seen.push_back(std::stoull(parts[1]));
  if (job_.seen[position_ - 1] != std::stoull(parts[1]))
    model().Violation("a reply that was read has been replaced");
  ++counts_.replies;
}

void StreamFollower::OnEnd(const wire::ReplyPage& page) {
  has_ended_ = true;
  counts_.failed_calls += job_.fails ? 1 : 0;
  if (position_ == job_.replies && page.error().message() == (job_.fails ? "a bad job" : "")) return;
  model().Violation(absl::StrCat(wire::IdText(job_.id), " ended after ", position_, " of ", job_.replies,
                                 " replies, with: ", page.error().message()));
}

void EventWatcher::Poll() {
  wire::Question question;
  question.mutable_request()->set_node(watched_);
  wire::WatchPoll& poll = *question.mutable_watch_poll();
  poll.set_pattern("ticks.#");
  poll.set_epoch(epoch_);
  poll.set_after(after_);
  poll.set_wait_ms(5000);
  Ask(question, [this](const wire::Answer& answer) {
    if (!answer.has_error()) OnPage(answer.watch_page());
    Later(answer.has_error() ? 500 : world().Latency(), [this] { Poll(); });
  });
}

void EventWatcher::OnPage(const wire::WatchPage& page) {
  if (std::exchange(epoch_, page.epoch()) != page.epoch()) {
    offset_.reset();
    ++counts_.gaps;
  }
  after_ = page.first() - 1;
  for (const wire::WatchPage::Event& event : page.events()) {
    const uint64_t seen = std::stoull(event.message().payload());
    ++after_;
    if (!offset_) offset_ = seen - after_;
    if (seen <= last_seen_ || seen != after_ + *offset_)
      model().Violation(absl::StrCat("event ", seen, " came after ", last_seen_, ", and no gap says so"));
    last_seen_ = seen;
    ++counts_.events;
  }
}

}  // namespace waybill::simulation
