#include "tests/simulation/stream_ends.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace waybill::simulation {

StreamEnd::StreamEnd(World& world, Model& model, StreamPlan& plan, bool is_caller)
    : world_(world),
      model_(model),
      plan_(plan),
      is_caller_(is_caller),
      send_window_(is_caller ? wire::SendWindow::ForRequests() : wire::SendWindow::ForReplies()),
      receive_window_(is_caller ? wire::ReceiveWindow::ForReplies() : wire::ReceiveWindow::ForRequests()) {}

bool StreamEnd::is_done() const { return requests_ended_ && unread_ == 0 && written_ == plan_.replies; }

std::string StreamEnd::ItemAt(uint64_t number) const {
  std::string item = absl::StrCat(plan_.index, " ", number);
  item.resize(plan_.item_bytes, '.');
  return item;
}

void StreamEnd::Violation(const char* what) const {
  model_.Violation(
      absl::StrCat("the ", is_caller_ ? "caller" : "handler", " of stream ", plan_.index, " ", what));
}

void StreamEnd::OnPart(const wire::StreamPart& part) {
  may_send_ = true;
  if (!send_window_.Grant(part.credit())) Violation("got too much credit");
  for (const std::string& item : part.items()) {
    if (item != ItemAt(++received_)) Violation("got an item out of its turn");
    if (unread_++ * wire::ItemCost(item.size()) >= wire::kStreamWindowBytes)
      Violation("got more than a window of items");
  }
  plan_.filled_a_window |= unread_ * wire::ItemCost(plan_.item_bytes) >= wire::kStreamWindowBytes;
  if (!part.last()) return;
  requests_ended_ = true;
  if (!has_all_items()) Violation("took some of the requests for all");
}

std::optional<wire::StreamPart> StreamEnd::Step() {
  if (!may_send_) return std::nullopt;
  wire::StreamPart part;
  const int64_t reads = world_.now() < plan_.reads_from ? 0 : world_.Between(0, 4);
  for (int64_t i = 0; i < reads && unread_ > 0; ++i, --unread_) receive_window_.OnRead(plan_.item_bytes);
  if (receive_window_.is_due()) part.set_credit(receive_window_.TakeCredit());
  const uint64_t total = is_caller_ ? plan_.requests : plan_.replies;
  for (int64_t left = world_.Between(0, 6); left > 0 && written_ < total && send_window_.is_open(); --left) {
    part.add_items(ItemAt(++written_));
    send_window_.Spend(plan_.item_bytes);
  }
  if (is_caller_ && written_ == total && !std::exchange(requests_ended_, true)) part.set_last(true);
  if (part.ByteSizeLong() == 0) return std::nullopt;
  return part;
}

void StreamClient::Open(uint64_t key, StreamPlan& plan, bool is_caller) {
  ends_.try_emplace(key, world(), model(), plan, is_caller);
  ScheduleStep();
}

void StreamClient::ScheduleStep() {
  if (ends_.empty() || std::exchange(step_is_scheduled_, true)) return;
  world().In(world().Between(1, 60), [this] {
    step_is_scheduled_ = false;
    wire::Frame frame;
    Step(frame);
    if (frame.ByteSizeLong() > 0) Send(frame);
    ScheduleStep();
  });
}

void StreamCaller::SetId(uint64_t number, wire::Id& id) const {
  id.set_stream(id_stream_);
  id.set_number(number);
}

void StreamCaller::Start(StreamPlan& plan) {
  if (!connected()) {
    plan.end = absl::StatusCode::kUnavailable;
    return;
  }
  wire::Frame frame;
  wire::Message& call = *frame.add_calls();
  SetId(plan.index, *call.mutable_id());
  call.set_destination(absl::StrCat(StreamHandler::kName, "@", plan.node));
  call.set_method("simulation.Feed/Stream");
  call.set_streaming(plan.streaming);
  call.set_key(plan.key);
  call.set_ttl_ms(plan.timeout);
  Send(frame);
  Open(plan.index, plan, /*is_caller=*/true);
}

void StreamCaller::Cancel(StreamPlan& plan) {
  if (ends().erase(plan.index) == 0) return;
  plan.end = absl::StatusCode::kCancelled;
  wire::Frame frame;
  SetId(plan.index, *frame.add_abandons());
  Send(frame);
}

void StreamCaller::Step(wire::Frame& frame) {
  for (auto& [number, end] : ends()) {
    std::optional<wire::StreamPart> part = end.Step();
    if (!part) continue;
    SetId(number, *part->mutable_call());
    *frame.add_request_parts() = *std::move(part);
  }
}

void StreamCaller::OnFrame(const wire::Frame& frame) {
  for (const wire::StreamPart& part : frame.reply_parts()) {
    if (const auto end = ends().find(part.call().number()); end != ends().end()) end->second.OnPart(part);
  }
  for (const wire::Result& result : frame.results()) {
    const auto end = ends().extract(result.id().number());
    if (!end) continue;
    StreamPlan& plan = end.mapped().plan();
    plan.end = static_cast<absl::StatusCode>(result.error().code());
    plan.error = result.error().message();
    if (!result.has_error() && !(plan.handler_finished && end.mapped().has_all_items()))
      model().Violation(absl::StrCat("stream ", plan.index, " ended as if it were complete"));
    if (plan.end == absl::StatusCode::kInternal) model().Violation(result.error().message());
    if (result.error().progress() == wire::DID_NOT_RUN && plan.handler_starts > 0)
      model().Violation(absl::StrCat("stream ", plan.index, " ran, and its error says that it did not"));
  }
}

void StreamCaller::OnDisconnected() {
  for (auto& [number, end] : ends()) end.plan().end = absl::StatusCode::kUnavailable;
  ends().clear();
}

void StreamHandler::OnWelcome(const wire::Welcome& /*welcome*/) {
  wire::Frame frame;
  wire::Offer& offer = *frame.add_questions()->mutable_offer();
  offer.set_takes_anything(true);
  offer.set_takes_streams(true);
  Send(frame);
}

void StreamHandler::OnFrame(const wire::Frame& frame) {
  for (const wire::Delivery& delivery : frame.deliveries()) {
    StreamPlan& plan = plans_.at(delivery.messages(0).id().number());
    if (++plan.handler_starts > 1) model().Violation(absl::StrCat("stream ", plan.index, " started twice"));
    Open(delivery.token(), plan, /*is_caller=*/false);
  }
  for (const wire::StreamPart& part : frame.request_parts()) {
    if (const auto end = ends().find(part.token()); end != ends().end()) end->second.OnPart(part);
  }
  for (const uint64_t token : frame.cancellations()) ends().erase(token);
}

// A handler's last items share a frame with its outcome.
void StreamHandler::Step(wire::Frame& frame) {
  for (auto next = ends().begin(); next != ends().end();) {
    auto& [token, end] = *next;
    if (std::optional<wire::StreamPart> part = end.Step()) {
      part->set_token(token);
      *frame.add_reply_parts() = *std::move(part);
    }
    if (!end.is_done()) {
      ++next;
      continue;
    }
    end.plan().handler_finished = true;
    frame.add_outcomes()->set_token(token);
    next = ends().erase(next);
  }
}

}  // namespace waybill::simulation
