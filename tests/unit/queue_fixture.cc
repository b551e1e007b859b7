#include "tests/unit/queue_fixture.h"

#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/common/run_methods.h"

namespace waybill::core {
namespace {

Payload PayloadOf(std::string label, size_t size) {
  label.resize(std::max(size, label.size()), ' ');
  return Payload(absl::Cord(label));
}

void ForEachRecord(const store::Reader& store, absl::FunctionRef<void(std::string_view, size_t)> visit) {
  EXPECT_EQ(store.Scan("", "\xff",
                       [&](std::string_view key, std::string_view value) {
                         visit(key, key.size() + value.size());
                         return true;
                       }),
            absl::OkStatus());
}

}  // namespace

Labels Numbered(const std::string& prefix, int count) {
  Labels labels;
  labels.reserve(count);
  for (int i = 0; i < count; ++i) labels.push_back(absl::StrCat(prefix, i));
  return labels;
}

std::string LabelOf(const records::QueuedMessage& message) {
  const std::string payload(message.content.payload());
  return payload.substr(0, payload.find(' '));
}

QueueFixture::Owner& QueueFixture::Open(const std::string& name, const records::SavedQueue& saved) {
  Owner& owner = parts_->owners.try_emplace(name, parts_->scheduler, parts_->deps, name, saved).first->second;
  owner.queue.SetRules(rules_);
  return owner;
}

void QueueFixture::SetDemand(Demand demand, const std::string& name) {
  Open(name).demand = demand;
  Open(name).Schedule();
  parts_->scheduler.Run(now_);
}

wire::Message QueueFixture::NewEnvelope(const std::string& label, const SendOptions& options) {
  wire::Message envelope;
  envelope.mutable_id()->set_node(settings_.node);
  envelope.mutable_id()->set_stream(1);
  envelope.mutable_id()->set_number(ids_.size() + 1);
  if (!ids_.emplace(label, envelope.id()).second) throw std::logic_error("the label is in use: " + label);
  envelope.set_key(options.key);
  envelope.set_method(options.method);
  if (options.method.starts_with(kRunMethodPrefix)) envelope.mutable_run();
  envelope.set_priority(options.priority);
  envelope.set_tenant(options.tenant);
  envelope.set_tenant_weight(options.tenant_weight);
  envelope.set_debounce_max_ms(absl::ToInt64Milliseconds(options.debounce_max));
  envelope.set_rule(options.transient ? wire::TRANSIENT : wire::PERSISTENT);
  envelope.set_accepted_at_ms(now_.wall);
  if (options.delay > absl::ZeroDuration())
    envelope.set_due_at_ms(now_.wall + absl::ToInt64Milliseconds(options.delay));
  if (options.ttl > absl::ZeroDuration())
    envelope.set_expires_at_ms(now_.wall + absl::ToInt64Milliseconds(options.ttl));
  return envelope;
}

void QueueFixture::Send(const std::string& label, const SendOptions& options) {
  Queue& to = queue(options.queue);
  parts_->scheduler.Run(now_);
  Payload payload = PayloadOf(label, options.size);
  to.Push(parts_->payloads.Attach(NewEnvelope(label, options), payload));
}

void QueueFixture::SendAll(const Labels& labels, const SendOptions& options) {
  for (const std::string& label : labels) Send(label, options);
  RunUntilIdle();
}

void QueueFixture::Publish(const std::string& label, size_t size, const Labels& queues) {
  Payload payload = PayloadOf(label, size);
  payload.ExpectCopies(queues.size());
  const wire::Message envelope = NewEnvelope(label, {});
  for (const std::string& name : queues)
    queue(name).Push(parts_->payloads.Attach(wire::Message(envelope), payload));
}

Entry& QueueFixture::Take(const std::string& name) {
  RunUntilIdle();
  Entry* entry = queue(name).Front();
  if (entry == nullptr) throw std::runtime_error("no message may start in " + name);
  queue(name).Take(*entry);
  queue(name).CountStart(*entry);
  return *entry;
}

Labels QueueFixture::Drain(const std::string& name) {
  Labels labels;
  for (RunUntilIdle(); queue(name).Front() != nullptr; RunUntilIdle()) {
    while (Entry* entry = queue(name).Front()) {
      labels.push_back(LabelOf(*entry));
      queue(name).Take(*entry);
      queue(name).CountStart(*entry);
      Acknowledge(*entry, name);
    }
  }
  return labels;
}

void QueueFixture::Locate(const std::string& label, std::function<void(records::FoundMessage&)> then) {
  parts_->locator.Locate(
      {ids_.at(label)},
      [then = std::move(then)](MessageLocator::Found& copies) {
        for (records::FoundMessage& found : copies) then(found);
      },
      /*with_payloads=*/true);
}

std::optional<Queue::Removal> QueueFixture::Remove(const std::string& label, FinalState state) {
  std::optional<Queue::Removal> removal;
  Locate(label, [&](auto& found) { removal = queue(std::string(found.queue())).Remove(found, state); });
  RunUntilIdle();
  return removal;
}

bool QueueFixture::Redrive(const std::string& label) {
  bool redriven = false;
  Locate(label,
         [&](auto& found) { redriven = found.kind() == records::Kind::kDead && queue().Redrive(found); });
  RunUntilIdle();
  return redriven;
}

bool QueueFixture::StartJob() {
  if (parts_->running_reads) return true;
  parts_->scheduler.Run(now_);
  parts_->scheduler.PrepareCommit(now_);
  parts_->disk.OnCommitStarted();
  const store::Batch writes = std::exchange(parts_->effects.writes, {});
  if (writes.empty() && parts_->effects.reads.empty()) return false;
  for (const auto& [key, value] : writes) bytes_written_ += key.size() + (value ? value->size() : 0);
  EXPECT_EQ(store_.Commit(writes), absl::OkStatus());
  records::MessageReader reader(store_, parts_->payload_cache);
  parts_->running_reads = std::exchange(parts_->effects.reads, {});
  for (const std::unique_ptr<Read>& read : *parts_->running_reads) read->Run(reader, store_);
  EXPECT_EQ(reader.status(), absl::OkStatus());
  for (const std::string& damage : reader.damage()) parts_->alarms.Raise(damage);
  return true;
}

void QueueFixture::FinishJob() {
  parts_->disk.OnStored(free_bytes_);
  if (const auto reads = std::exchange(parts_->running_reads, std::nullopt)) {
    for (const std::unique_ptr<Read>& read : *reads) read->Finish();
  }
}

void QueueFixture::RunUntilIdle() {
  constexpr int kMaxJobs = 20'000;
  FinishJob();
  for (int jobs = 0; StartJob(); FinishJob()) {
    if (++jobs == kMaxJobs) throw std::runtime_error("the queues never stop using the store");
  }
  FinishJob();
}

void QueueFixture::Advance(absl::Duration time) {
  RunUntilIdle();
  now_.wall += absl::ToInt64Milliseconds(time);
  now_.steady += absl::ToInt64Milliseconds(time);
  RunUntilIdle();
}

void QueueFixture::Restart() {
  parts_ = std::make_unique<Parts>(*this);
  const records::StartupState saved = records::Load(store_, settings_.node).value();
  for (const auto& [name, saved_queue] : saved.queues) Open(name, saved_queue);
}

size_t QueueFixture::StoredBytes() const {
  size_t total = 0;
  ForEachRecord(store_, [&](std::string_view /*key*/, size_t bytes) { total += bytes; });
  return total;
}

size_t QueueFixture::CountRecords(records::Kind kind) const {
  return std::ranges::count(MessageRecords(), static_cast<char>(kind));
}

std::string QueueFixture::MessageRecords() const {
  std::string kinds;
  ForEachRecord(store_, [&](std::string_view key, size_t /*bytes*/) {
    using enum records::Kind;
    const records::Kind kind = records::KindOf(key);
    if (kind != kFormat && kind != kNode && kind != kQueue && kind != kAges) kinds += key.front();
  });
  return kinds;
}

void QueueFixture::OnEnded(const Queue& /*queue*/, Entry& entry, std::string /*reply*/) {
  // A message that is removed from disk ends without its payload.
  const auto named = std::ranges::find(ids_, entry.envelope().id().number(),
                                       [](const auto& one) { return one.second.number(); });
  ended_.emplace_back(named == ids_.end() ? LabelOf(entry) : named->first, entry.state.final_state());
}

void QueueFixture::OnDeadLetter(const Queue& /*queue*/, const Entry& letter) {
  dead_.emplace_back(LabelOf(letter), letter.state.reason());
}

}  // namespace waybill::core
