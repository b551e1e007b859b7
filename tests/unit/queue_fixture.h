#pragma once

#include <gmock/gmock.h>

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "broker/core/queue/message_locator.h"
#include "broker/core/queue/queue.h"
#include "broker/storage/store/memory_store.h"

namespace waybill::core {

using Labels = std::vector<std::string>;
using Report = admin::MessageReport;
using Demand = QueueLoader::Demand;

inline constexpr size_t kKiB = 1024;

// "PREFIX0", "PREFIX1" and so on.
Labels Numbered(const std::string& prefix, int count);
// A test message's payload is its label, padded with spaces.
std::string LabelOf(const records::QueuedMessage& message);

struct SendOptions {
  std::string key{};
  size_t size = 0;
  absl::Duration delay{};
  absl::Duration ttl{};
  bool transient = false;
  std::string queue = "Mail";
  wire::Priority priority = wire::NORMAL;
  std::string tenant{};
  uint32_t tenant_weight = 0;
  absl::Duration debounce_max{};
  std::string method{};
};

// Queues on a MemoryStore. The fixture plays the runtime and the receivers, and time moves by hand.
// A step that cannot be done throws.
class QueueFixture : public ::testing::Test, private QueueObserver {
 protected:
  QueueFixture() { Restart(); }

  // A queue is created when it is first named, with a receiver that wants messages.
  Queue& queue(const std::string& name = "Mail") { return Open(name).queue; }
  void SetDemand(Demand demand, const std::string& name = "Mail");

  void Send(const std::string& label, const SendOptions& options = {});
  void SendAll(const Labels& labels, const SendOptions& options = {});
  // One message with a copy in each queue.
  void Publish(const std::string& label, size_t size, const Labels& queues);

  // Takes the next message that may start, once the store is idle.
  Entry& Take(const std::string& name = "Mail");
  // Acknowledges messages until none may start.
  Labels Drain(const std::string& name = "Mail");
  void Acknowledge(Entry& entry, const std::string& name = "Mail") {
    queue(name).End(entry, Report::HANDLED);
  }
  void Retry(Entry& entry, absl::Duration delay) { queue().Retry(entry, absl::ToInt64Milliseconds(delay)); }

  // Calls `then` with each copy of a message, when a later job has found them.
  void Locate(const std::string& label, std::function<void(records::FoundMessage&)> then);
  // These run until the store is idle.
  std::optional<Queue::Removal> Remove(const std::string& label, FinalState state = Report::CANCELLED);
  bool Redrive(const std::string& label);

  // The first half of a job at the store: the commit and the reads. False if there is nothing to do.
  bool StartJob();
  // The second half: the queues get what was read.
  void FinishJob();
  void RunUntilIdle();
  void Advance(absl::Duration time);
  // Loses all that is not committed, as a crash does.
  void Restart();

  // The size of the records in the store.
  size_t StoredBytes() const;
  size_t CountRecords(records::Kind kind) const;
  // The kind of each record that is about messages or keys.
  std::string MessageRecords() const;
  const std::deque<std::string>& alarms() const { return parts_->alarms.all(); }

  Settings settings_;
  Queue::Rules rules_;
  store::MemoryStore store_;
  Now now_{.wall = 1'800'000'000'000, .steady = 1000};
  // What the store reports after each job.
  std::optional<uint64_t> free_bytes_;
  size_t bytes_written_ = 0;
  std::vector<std::pair<std::string, FinalState>> ended_;
  std::vector<std::pair<std::string, DeadLetterReason>> dead_;

 private:
  struct Owner final : QueueOwner {
    Owner(Scheduler& scheduler, const Queue::Deps& deps, const std::string& name,
          const records::SavedQueue& saved)
        : QueueOwner(scheduler), queue(deps, *this, QueueId::ForApplication(name), saved) {}
    void Step(Wakeup& wakeup) override { queue.Step(demand, wakeup); }
    void PrepareCommit() override { queue.PrepareCommit(); }
    void DescribeWait(const Queue& /*queue*/, Report& /*report*/) const override {}

    Queue queue;
    Demand demand = Demand::kStarving;
  };

  // All that a restart loses.
  struct Parts {
    explicit Parts(QueueFixture& test)
        : settings(test.settings_), now(test.now_), observer(test), random(test.random_) {}

    const Settings& settings;
    const Now& now;
    QueueObserver& observer;
    Random& random;
    Effects effects{};
    Scheduler scheduler{};
    Alarms alarms{effects};
    MemoryBudget memory{settings};
    DiskBudget disk{settings, effects, alarms};
    QueueRegistry registry{};
    PayloadStore payloads{scheduler, effects, random};
    SegmentCompactor compactor{scheduler, now, effects, disk};
    MessageLocator locator{scheduler, effects, registry};
    Queue::Deps deps{settings, now, effects, alarms, memory, disk, payloads, compactor, registry, observer};
    std::map<std::string, Owner> owners{};
    records::PayloadCache payload_cache{};
    // Set between the halves of a job.
    std::optional<std::vector<std::unique_ptr<Read>>> running_reads{};
  };

  Owner& Open(const std::string& name, const records::SavedQueue& saved = {});
  wire::Message NewEnvelope(const std::string& label, const SendOptions& options);

  void OnEnded(const Queue& queue, Entry& entry, std::string reply) override;
  void OnDeadLetter(const Queue& queue, const Entry& letter) override;
  void OnRedriven(const Entry& /*letter*/) override {}

  Random random_;
  std::map<std::string, wire::Id> ids_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace waybill::core
