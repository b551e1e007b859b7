#include "tests/simulation/machine.h"

#include <iterator>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/message_reader.h"
#include "broker/storage/store/borrowed_store.h"
#include "rpc/wire/ids.h"

namespace waybill::simulation {
namespace {

constexpr Millis kEpoch = 1'900'000'000'000;

bool IsSwallowed(Sabotage sabotage, records::Kind kind) {
  return (sabotage == Sabotage::kForgetClientMarks && kind == records::Kind::kMark) ||
         (sabotage == Sabotage::kForgetLinkMarks && kind == records::Kind::kLinkMark) ||
         (sabotage == Sabotage::kForgetShipments && kind == records::Kind::kShipped) ||
         (sabotage == Sabotage::kForgetSettled && kind == records::Kind::kSegmentState) ||
         (sabotage == Sabotage::kForgetState && kind == records::Kind::kState);
}

}  // namespace

class Machine::Disk final : public store::BorrowedStore {
 public:
  explicit Disk(Machine& machine) : BorrowedStore(*machine.disk_), machine_(machine) {}

  absl::Status Commit(const store::Batch& batch) override { return machine_.Commit(batch); }
  std::optional<uint64_t> FreeBytes() override {
    machine_.has_been_full_ |= machine_.free_bytes_.has_value();
    return machine_.free_bytes_;
  }

 private:
  Machine& machine_;
};

Machine::Machine(World& world, Model& model, core::Settings settings, Sabotage sabotage, Dialler dialler)
    : world_(world),
      model_(model),
      settings_(std::move(settings)),
      sabotage_(sabotage),
      dialler_(std::move(dialler)) {}

absl::Status Machine::Commit(const store::Batch& batch) {
  const bool fails = std::exchange(fail_next_commit_, false);
  if (fails && world_.Chance(50)) return absl::UnavailableError("a simulated write failed");
  store::Batch written = batch;
  std::erase_if(written,
                [&](const auto& change) { return IsSwallowed(sabotage_, records::KindOf(change.first)); });
  if (sabotage_ == Sabotage::kSkipFsync) {
    undo_.clear();
    for (const auto& [key, value] : written) undo_[key] = disk_->Get(key).value();
  }
  const absl::Status committed = disk_->Commit(written);
  return fails ? absl::UnavailableError("a simulated write failed, after it took effect") : committed;
}

core::Now Machine::Now() const {
  return {.wall = kEpoch + world_.now() + wall_offset_, .steady = world_.now() + steady_offset_};
}

void Machine::Start() {
  if (is_up()) return;
  steady_offset_ = world_.Between(0, 1'000'000) - world_.now();
  next_turn_ = core::kNever;
  worker_ =
      std::make_unique<runtime::StoreWorker>(settings_, [this] { return std::make_unique<Disk>(*this); });
  runtime_ = std::make_unique<runtime::Runtime>(settings_, world_.Random(), static_cast<Shell&>(*this));
  Submit({.load = true});
}

void Machine::Crash() {
  ++life_;
  runtime_.reset();
  for (const auto& [connection, end] : std::exchange(ends_, {})) end.Abandon();
  disk_->Commit(std::exchange(undo_, {})).IgnoreError();
}

void Machine::In(Millis delay, std::function<void()> event) {
  world_.In(delay, [this, life = life_, event = std::move(event)] {
    if (life == life_) event();
  });
}

void Machine::Turn() {
  const Millis due = world_.now() + runtime_->Turn(Now());
  if (due >= next_turn_) return;
  next_turn_ = due;
  In(due - world_.now(), [this, due] {
    if (next_turn_ != due) return;
    next_turn_ = core::kNever;
    Turn();
  });
}

// A crash before the first step loses the job's writes; one before the second, only the news of them.
void Machine::Submit(runtime::StoreJob job) {
  In(world_.Latency(), [this, under_way = std::make_shared<runtime::StoreJob>(std::move(job))] {
    worker_->Do(*under_way);
    In(world_.Latency(), [this, under_way] {
      runtime_->OnJobDone(std::move(*under_way), Now());
      Turn();
    });
  });
}

void Machine::Attach(core::ConnectionId connection, const std::shared_ptr<Pipe>& pipe, int side) {
  const auto on_frame = [this, connection](wire::Frame& frame) {
    runtime_->OnFrame(connection, frame, Now());
    Turn();
  };
  const auto on_closed = [this, connection] {
    ends_.erase(connection);
    runtime_->OnClosed(connection, absl::UnavailableError("the connection was closed"), Now());
    Turn();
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
  for (const wire::Delivery& delivery : frame.deliveries()) CheckDurable(delivery.messages(0));
  for (const wire::Shipment& shipment : frame.shipments()) {
    if (!shipment.messages().empty() && !shipment.messages(0).carries_result())
      CheckDurable(shipment.messages(0));
  }
  if (const auto end = ends_.find(connection); end != ends_.end()) end->second.Send(frame);
}

void Machine::CheckDurable(const wire::Message& message) {
  records::PayloadCache payloads;
  if (message.rule() != wire::PERSISTENT || has_been_full_ ||
      !records::MessageReader(*disk_, payloads).Locate(message.id()).empty())
    return;
  model_.Violation(
      absl::StrCat("message ", message.payload(), " left node ", name(), " before it was on disk"));
}

void Machine::Close(core::ConnectionId connection) {
  if (const auto end = ends_.find(connection); end != ends_.end()) end->second.Close();
}

void Machine::Log(const core::Notice& notice) {
  model_.Note(absl::StrCat(name(), ": ", notice.text));
  const bool is_planted = absl::StrContains(notice.text, "simulated") ||
                          (has_been_full_ && absl::StrContains(notice.text, "room on the disk"));
  if (notice.severity == core::Severity::kError && !is_planted) model_.OnAlarm(notice.text);
  if (absl::StartsWith(notice.text, "dismissed")) model_.Violation(absl::StrCat(name(), " ", notice.text));
}

void Machine::SetWallOffset(Millis offset) {
  wall_offset_ = offset;
  if (is_up()) Turn();
}

store::Batch Machine::CopyDisk() const {
  store::Batch contents;
  disk_
      ->Scan("", "\xff",
             [&](std::string_view key, std::string_view value) {
               contents.emplace(key, value);
               return true;
             })
      .IgnoreError();
  return contents;
}

void Machine::ReplaceDisk(const store::Batch& contents) {
  disk_ = std::make_unique<store::MemoryStore>();
  disk_->Commit(contents).IgnoreError();
}

}  // namespace waybill::simulation
