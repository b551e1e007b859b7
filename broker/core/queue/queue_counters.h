#pragma once

#include <cstdint>
#include <string>

#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/queue/queue_id.h"
#include "broker/storage/records/ages.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

// How many messages a queue holds and how old they are, and the record in which that is stored.
class QueueCounters {
 public:
  enum class Category : uint8_t { kDue, kDelayed, kDead };

  QueueCounters(const QueueId& id, const records::SavedQueue& saved);

  // These count transient messages too, and no dead letters.
  uint64_t messages() const { return record_.messages() + transient_messages_; }
  uint64_t bytes() const { return record_.bytes() + transient_bytes_; }
  uint64_t delayed() const { return record_.delayed() + transient_delayed_; }
  // The bytes that count against a quota, so that empty messages count too.
  uint64_t quota_bytes() const;
  // Since the broker started.
  uint64_t pushed() const { return pushed_; }
  uint64_t dead_lettered() const { return dead_lettered_; }
  // Since when its oldest message has been due, as closely as records::Ages tells. Zero if none is.
  Millis OldestAt(Millis now) const;

  // It counts stored messages only.
  const storage::Queue& record() const { return record_; }
  storage::Queue& record() { return record_; }

  void CountPush() { ++pushed_; }
  void CountDeadLetter() { ++dead_lettered_; }
  void Add(const records::QueuedMessage& message, Category category, bool stored) {
    Count(message, category, stored, +1);
  }
  void Subtract(const records::QueuedMessage& message, Category category, bool stored) {
    Count(message, category, stored, -1);
  }
  void ForgetStoredMessages();

  void Save(Effects& effects);
  void Erase(Effects& effects) const;

 private:
  void Count(const records::QueuedMessage& message, Category category, bool stored, int sign);

  const std::string& queue_;
  storage::Queue record_;
  records::Ages stored_ages_;
  records::Ages transient_ages_;
  bool has_ages_record_;
  uint64_t transient_messages_ = 0;
  uint64_t transient_bytes_ = 0;
  uint64_t transient_delayed_ = 0;
  uint64_t pushed_ = 0;
  uint64_t dead_lettered_ = 0;
};

}  // namespace waybill::core
