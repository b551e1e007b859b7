#include "broker/gateways/endpoints/instance.h"

#include <algorithm>
#include <utility>

#include "absl/random/random.h"
#include "broker/gateways/endpoints/outcomes.h"
#include "broker/gateways/endpoints/stored_stream.h"
#include "rpc/wire/framing.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"

namespace waybill::endpoints {
namespace {

// A queued message that has waited this long goes back to the broker, which may have an idle instance.
constexpr absl::Duration kMaxPrefetchWait = absl::Milliseconds(250);

// Each holds up to a window of replies in memory.
constexpr size_t kMaxStalledStreams = 256;

bool IsDirect(const wire::Delivery& delivery) { return delivery.messages(0).rule() == wire::DIRECT; }

}  // namespace

Instance::Instance(EventLoop& loop, server::Broker& broker, Options options)
    : loop_(loop), options_(std::move(options)), give_back_timer_(loop) {
  connection_ = broker.OpenLocalConnection(
      core::kOwnAccount,
      {.on_frame =
           [this, &loop](wire::OutgoingFrame&& frame) {
             loop.Post(lifetime_.Guard([this, frame = std::move(frame)]() mutable {
               wire::Frame decoded = std::move(frame).Decode();
               OnFrame(decoded);
             }));
           },
       .on_closed = [this, &loop] { loop.Post(lifetime_.Guard([this] { OnClosed(); })); }});
  wire::Frame frame;
  wire::Hello& hello = *frame.mutable_hello();
  hello.set_protocol(wire::kProtocolVersion);
  hello.set_application(options_.application);
  hello.set_incarnation(absl::Uniform<uint64_t>(absl::BitGen()));
  hello.set_description(options_.description);
  connection_->Send(std::move(frame));
}

void Instance::Offer(std::optional<wire::Schema> schema, AnswerCallback done) {
  is_offering_ = true;
  unreachable_ = absl::OkStatus();
  // First, so that the broker can deliver as soon as it has the offer.
  SendCredit();
  wire::Offer offer;
  // Reflection need not list all that a server has, so only the server can refuse a method.
  offer.set_takes_anything(true);
  offer.set_takes_streams(options_.takes_streams);
  if (schema) *offer.mutable_schema() = *std::move(schema);
  SendOffer(std::move(offer), std::move(done));
}

void Instance::Withdraw(const absl::Status& why) {
  unreachable_ = why;
  if (is_offering_) StopOffering([](const absl::Status& /*answer*/) {});
  RejectWaitingCalls();
}

void Instance::Drain() {
  // The answer comes after every direct call that the broker has sent here, so none is left behind.
  StopOffering([this](const absl::Status& /*answer*/) { close_when_idle_ = true; });
}

void Instance::Close() {
  Withdraw(absl::UnavailableError("the broker is stopping"));
  for (const auto& [token, running] : std::exchange(running_, {})) running.cancel();
  running_streams_ = stalled_ = 0;
  wire::Frame frame;
  frame.mutable_goodbye();
  Send(std::move(frame));
  said_goodbye_ = true;
}

void Instance::Send(wire::Frame frame) {
  if (said_goodbye_) return;
  unsent_ ? unsent_->push_back(std::move(frame)) : connection_->Send(std::move(frame));
}

void Instance::Ask(wire::Question question, std::function<void(const wire::Answer&)> then) {
  question.set_number(++last_question_);
  questions_[last_question_] = std::move(then);
  wire::Frame frame;
  *frame.add_questions() = std::move(question);
  Send(std::move(frame));
}

void Instance::SendOffer(wire::Offer offer, AnswerCallback done) {
  wire::Question question;
  *question.mutable_offer() = std::move(offer);
  Ask(std::move(question), [done = std::move(done)](const wire::Answer& answer) {
    done(answer.has_error() ? wire::Decode(answer.error()) : absl::OkStatus());
  });
}

void Instance::SendOutcome(uint64_t token, wire::Outcome outcome) {
  outcome.set_token(token);
  wire::Frame frame;
  *frame.add_outcomes() = std::move(outcome);
  Send(std::move(frame));
}

void Instance::SendCredit() {
  credit_.set_window(Window());
  credit_.set_workers(static_cast<uint32_t>(options_.concurrency + stalled_));
  wire::Frame frame;
  *frame.mutable_credit() = credit_;
  Send(std::move(frame));
}

uint32_t Instance::Window() const {
  return is_offering_ ? static_cast<uint32_t>(options_.concurrency + stalled_ + prefetch_.size()) : 0;
}

void Instance::StopOffering(AnswerCallback done) {
  is_offering_ = false;
  wire::Offer offer;
  offer.set_withdrawn(true);
  SendOffer(std::move(offer), std::move(done));
  GiveBackQueued();
}

void Instance::OnFrame(wire::Frame& frame) {
  if (frame.has_welcome()) OnWelcome(frame.welcome());
  for (wire::Delivery& delivery : *frame.mutable_deliveries()) OnDelivery(std::move(delivery));
  for (wire::StreamPart& part : *frame.mutable_request_parts()) OnRequestPart(std::move(part));
  for (const uint64_t token : frame.cancellations()) OnCancellation(token);
  for (const wire::Answer& answer : frame.answers()) OnAnswer(answer);
  if (frame.goodbye().has_error()) close_reason_ = wire::Decode(frame.goodbye().error());
  Advance();
}

void Instance::OnWelcome(const wire::Welcome& welcome) {
  max_message_bytes_ = welcome.max_message_bytes();
  for (wire::Frame& frame : *unsent_) connection_->Send(std::move(frame));
  unsent_.reset();
}

void Instance::OnDelivery(wire::Delivery delivery) {
  if (IsDirect(delivery)) {
    if (delivery.messages(0).streaming() != wire::UNARY && unreachable_.ok())
      return StartStream(std::move(delivery));
    waiting_direct_.push_back({std::move(delivery)});
  } else if (delivery.round() == credit_.round()) {
    waiting_queued_.push_back({std::move(delivery)});
  }
}

void Instance::OnRequestPart(wire::StreamPart part) {
  const auto found = running_.find(part.token());
  if (found == running_.end() || !found->second.stream) return;
  if (const auto& to_server = found->second.stream->to_server) to_server(std::move(part));
}

// A running call keeps its place until its handler has ended. The broker ignores its outcome.
void Instance::OnCancellation(uint64_t token) {
  if (const auto found = running_.find(token); found != running_.end()) return found->second.cancel();
  const auto waiting =
      std::ranges::find(waiting_direct_, token, [](const Waiting& call) { return call.delivery.token(); });
  if (waiting != waiting_direct_.end()) waiting_direct_.erase(waiting);
}

void Instance::OnAnswer(const wire::Answer& answer) {
  if (const auto question = questions_.extract(answer.number())) question.mapped()(answer);
}

void Instance::OnFinished(uint64_t token, wire::Outcome outcome) {
  const auto finished = running_.extract(token);
  if (!finished) return;
  if (finished.mapped().stream) --running_streams_;
  if (finished.mapped().has_stalled) --stalled_;
  if (!finished.mapped().is_direct) prefetch_.OnFinished(finished.mapped().started);
  outcome.set_run_us(absl::ToInt64Microseconds(TimeSince(finished.mapped().started)) + 1);
  const bool pauses = outcome.throttle() != wire::Outcome::NOT_THROTTLED && !finished.mapped().is_direct;
  SendOutcome(token, std::move(outcome));
  // The messages in the buffer must wait for the pause too.
  if (pauses) GiveBackQueued();
  Advance();
}

// The attempt gives up its place, so that a slow reader holds up no other call.
void Instance::OnStalled(uint64_t token) {
  const auto found = running_.find(token);
  if (found == running_.end() || found->second.has_stalled || stalled_ >= kMaxStalledStreams) return;
  found->second.has_stalled = true;
  ++stalled_;
  Advance();
}

void Instance::OnClosed() {
  for (const auto& [token, running] : std::exchange(running_, {})) running.cancel();
  running_streams_ = stalled_ = 0;
  // Copies, since the callback may destroy the originals.
  const auto on_closed = options_.on_closed;
  on_closed(absl::Status(close_reason_));
}

void Instance::Advance() {
  if (said_goodbye_) return;
  if (!unreachable_.ok()) RejectWaitingCalls();
  while (running_.size() - running_streams_ - stalled_ < options_.concurrency &&
         !(waiting_direct_.empty() && waiting_queued_.empty()))
    StartNext();
  if (!give_back_timer_.is_set()) GiveBackQueuedIfStale();
  if (Window() != credit_.window()) SendCredit();
  if (close_when_idle_ && running_.empty()) Close();
}

void Instance::StartNext() {
  // Direct calls and queued messages take turns, so that a flood of one kind does not starve the other.
  const bool direct = !waiting_direct_.empty() && (waiting_queued_.empty() || !direct_went_last_);
  direct_went_last_ = direct;
  std::deque<Waiting>& queue = direct ? waiting_direct_ : waiting_queued_;
  Waiting next = std::move(queue.front());
  queue.pop_front();

  const uint64_t token = next.delivery.token();
  if (direct) {
    wire::Message& call = *next.delivery.mutable_messages(0);
    call.set_ttl_ms(call.ttl_ms() - absl::ToInt64Milliseconds(TimeSince(next.arrived)));
    if (call.ttl_ms() <= 0) {
      const absl::Status late =
          absl::DeadlineExceededError("the deadline passed before the endpoint was free");
      return SendOutcome(token, Failed(wire::Outcome::RETRY, late, wire::DID_NOT_RUN));
    }
  } else {
    last_started_queued_ = token;
  }
  Run(std::move(next.delivery), nullptr);
}

void Instance::StartStream(wire::Delivery delivery) {
  auto to_caller = lifetime_.Guard([this, token = delivery.token()](wire::StreamPart part) {
    part.set_token(token);
    wire::Frame frame;
    *frame.add_reply_parts() = std::move(part);
    Send(std::move(frame));
  });
  auto stream = std::make_shared<StreamLink>(
      StreamLink{.streaming = delivery.messages(0).streaming(), .to_caller = std::move(to_caller)});
  ++running_streams_;
  Run(std::move(delivery), std::move(stream));
}

void Instance::Run(wire::Delivery delivery, std::shared_ptr<StreamLink> stream) {
  const uint64_t token = delivery.token();
  auto done =
      lifetime_.Guard([this, token](wire::Outcome outcome) { OnFinished(token, std::move(outcome)); });
  running_[token] = {
      .is_direct = IsDirect(delivery),
      .stream = stream,
      .cancel = delivery.messages(0).stores_replies()
                    ? StartStoredStream(std::move(delivery), std::move(done))
                    : options_.handler(std::move(delivery), std::move(stream), std::move(done))};
}

Cancel Instance::StartStoredStream(wire::Delivery delivery, OutcomeCallback done) {
  StoredStream::Deps deps{.loop = loop_,
                          .ask = std::bind_front(&Instance::Ask, this),
                          .call = options_.handler,
                          .done = std::move(done),
                          .on_stalled = std::bind_front(&Instance::OnStalled, this, delivery.token())};
  return StoredStream::Start(std::move(deps), std::move(delivery));
}

void Instance::GiveBackQueued() {
  waiting_queued_.clear();
  prefetch_.Reset();
  credit_.set_round(credit_.round() + 1);
  credit_.set_started(last_started_queued_);
  SendCredit();
}

void Instance::GiveBackQueuedIfStale() {
  if (waiting_queued_.empty()) return;
  const absl::Duration left = kMaxPrefetchWait - TimeSince(waiting_queued_.front().arrived);
  if (left <= absl::ZeroDuration()) return GiveBackQueued();
  give_back_timer_.Set(left, [this] { GiveBackQueuedIfStale(); });
}

void Instance::RejectWaitingCalls() {
  for (; !waiting_direct_.empty(); waiting_direct_.pop_front())
    SendOutcome(waiting_direct_.front().delivery.token(),
                Failed(wire::Outcome::UNREACHED, unreachable_, wire::DID_NOT_RUN));
}

}  // namespace waybill::endpoints
