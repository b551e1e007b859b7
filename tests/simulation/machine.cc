#include "tests/simulation/machine.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "broker/storage/store/borrowed_store.h"

namespace waybill::simulation {

Machine::Machine(World& world, Model& model, Options options, Dialler dialler)
    : world_(world),
      model_(model),
      options_(std::move(options)),
      dialler_(std::move(dialler)),
      disk_(world, model, name(), options_.planted, options_.disk_bytes) {}

core::Now Machine::Now() const {
  return {.wall = kEpoch + world_.now() + wall_offset_, .steady = world_.now() + steady_offset_};
}

void Machine::Start() {
  if (is_up()) return;
  steady_offset_ = world_.Between(0, 1'000'000) - world_.now();
  next_turn_ = core::kNever;
  worker_ = std::make_unique<runtime::StoreWorker>(
      settings(), [this] { return std::make_unique<store::BorrowedStore>(disk_); });
  runtime_ = std::make_unique<runtime::Runtime>(settings(), world_.Random(), static_cast<Shell&>(*this),
                                                options_.max_pending_bytes);
  Submit({.load = true});
}

void Machine::Crash() {
  ++crashes_;
  runtime_.reset();
  flow_checks_.OnCrash();
  unread_.clear();
  for (const auto& [connection, end] : std::exchange(ends_, {})) end.Abandon();
  disk_.OnCrash();
}

void Machine::Reload(core::Settings settings) {
  options_.settings = std::move(settings);
  if (!is_up()) return;
  runtime_->Reload(options_.settings, Now());
  ReadAndTurn();
}

void Machine::In(Millis delay, std::function<void()> event) {
  world_.In(delay, [this, crashes = crashes_, event = std::move(event)] {
    if (crashes == crashes_) event();
  });
}

void Machine::ReadAndTurn() {
  for (; !unread_.empty() && !runtime_->is_backed_up(); unread_.pop_front()) {
    auto& [connection, frame] = unread_.front();
    frame ? flow_checks_.OnReceived(connection, *frame) : flow_checks_.OnClosed(connection);
    frame ? runtime_->OnFrame(connection, *frame, Now())
          : runtime_->OnClosed(connection, absl::UnavailableError("the connection was closed"), Now());
  }
  if (!unread_.empty()) ++model_.report().back_pressure;
  const Millis wait = runtime_->Turn(Now());
  const Millis due = world_.now() + (unread_.empty() || runtime_->is_backed_up() ? wait : 0);
  if (due >= next_turn_) return;
  next_turn_ = due;
  In(due - world_.now(), [this, due] {
    if (next_turn_ != due) return;
    next_turn_ = core::kNever;
    ReadAndTurn();
  });
}

// A crash before the first step loses the job's writes. One before the second loses only its results.
void Machine::Submit(runtime::StoreJob job) {
  if (stall_ > 0) stalled_until_ = world_.now() + stall_;
  In(world_.Latency() + std::exchange(stall_, 0),
     [this, running = std::make_shared<runtime::StoreJob>(std::move(job))] {
       worker_->Do(*running);
       if (running->status.ok() && !running->reads.empty() && world_.Chance(30)) {
         runtime_->OnCommitted();
         ReadAndTurn();
       }
       In(world_.Latency(), [this, running] {
         runtime_->OnJobDone(std::move(*running), Now());
         ReadAndTurn();
       });
     });
}

void Machine::Attach(core::ConnectionId connection, const std::shared_ptr<Pipe>& pipe, int side) {
  const auto on_frame = [this, connection](wire::Frame& frame) {
    unread_.emplace_back(connection, std::move(frame));
    ReadAndTurn();
  };
  const auto on_closed = [this, connection] {
    ends_.erase(connection);
    unread_.emplace_back(connection, std::nullopt);
    ReadAndTurn();
  };
  ends_[connection] = pipe->Attach(side, {on_frame, on_closed});
}

bool Machine::Accept(const std::shared_ptr<Pipe>& pipe) {
  if (is_up()) Attach(++last_connection_, pipe, 1);
  return is_up();
}

void Machine::Dial(core::ConnectionId connection, const std::string& address) {
  const auto pipe = std::make_shared<Pipe>(world_);
  Attach(connection, pipe, 0);
  if (!dialler_(address, pipe)) pipe->Cut();
}

Pipe* Machine::AnyPipe() {
  if (ends_.empty()) return nullptr;
  return std::next(ends_.begin(), world_.Between(0, std::ssize(ends_) - 1))->second.pipe.get();
}

void Machine::Send(core::ConnectionId connection, wire::OutgoingFrame&& outgoing) {
  const wire::Frame frame = std::move(outgoing).Decode();
  flow_checks_.OnSent(connection, frame, settings().applications[0]);
  if (!frame.deliveries().empty()) CheckDurable(frame.deliveries().rbegin()->messages(0));
  if (!frame.shipments().empty() && !frame.shipments().rbegin()->messages().empty())
    CheckDurable(frame.shipments().rbegin()->messages(0));
  for (const wire::Delivery& delivery : frame.deliveries()) {
    for (const wire::Message& message : delivery.messages()) model_.OnDelivery(name(), message);
  }
  if (const auto end = ends_.find(connection); end != ends_.end()) end->second.Send(frame);
}

// A message that has ended since leaves only its history, which a disk that is short of room does not keep.
void Machine::CheckDurable(const wire::Message& message) {
  if (message.rule() != wire::PERSISTENT || message.carries_result() || options_.disk_bytes) return;
  const std::string locators = records::Key(records::Kind::kLocator)
                                   .Number(message.id().stream())
                                   .Number(message.id().number() / records::kIdsPerLocator);
  bool found = false;
  disk_
      .Scan(locators, records::PrefixEnd(locators),
            [&](std::string_view /*key*/, std::string_view numbers) {
              found = records::NumberAt(numbers) <= message.id().number() &&
                      message.id().number() <= records::NumberAt(numbers.substr(8));
              return !found;
            })
      .IgnoreError();
  if (!found)
    model_.Violation(
        absl::StrCat("message ", message.correlation(), " left node ", name(), " before it was on disk"));
}

void Machine::Close(core::ConnectionId connection) {
  flow_checks_.OnClosed(connection);
  if (const auto end = ends_.find(connection); end != ends_.end()) end->second.Close();
}

void Machine::OnSpans(std::vector<core::Span>&& spans) {
  for (const core::Span& span : spans) {
    ++model_.report().spans;
    const bool may_be_root = span.kind == core::Span::Kind::kSend || span.kind == core::Span::Kind::kCall;
    if (!span_ids_.insert(span.id).second || span.end_us < span.start_us ||
        (span.parent == 0 && !may_be_root))
      model_.Violation(absl::StrCat(name(), " made a repeated or malformed span for ", span.message_id));
  }
}

void Machine::Log(const core::Notice& notice) {
  model_.Note(absl::StrCat(name(), ": ", notice.text));
  if (absl::StrContains(notice.text, "the disk is nearly full")) ++model_.report().full_disks;
  const bool is_true = absl::StrContains(notice.text, "simulated") ||
                       (options_.disk_bytes && absl::StrContains(notice.text, "room on the disk"));
  if (notice.severity == core::Severity::kError && !is_true) model_.OnAlarm(notice.text);
  if (absl::StartsWith(notice.text, "closed a connection"))
    model_.Violation(absl::StrCat(name(), " ", notice.text));
}

void Machine::SetWallOffset(Millis offset) {
  wall_offset_ = offset;
  if (is_up()) ReadAndTurn();
}

}  // namespace waybill::simulation
