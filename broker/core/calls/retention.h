#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "broker/core/common/random.h"
#include "broker/core/common/read_cursor.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reader.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

// Writes values that are kept for a time, such as results, and erases them after it.
//
// Its index is ordered by when each value was written, so a lower setting also applies to the values that are
// there already. The index also notes their sizes.
class Retention final : public Task {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Now& now;
    Effects& effects;
    Random& random;
  };

  // Can end the oldest values before their time.
  class SizeLimit {
   public:
    virtual ~SizeLimit() = default;
    virtual bool MustShrink(const Retention& retention) const = 0;
    // When a value that was written at `written` is evicted, if MustShrink() does not say so earlier.
    virtual Millis EvictionTime(const Retention& /*retention*/, Millis /*written*/) const { return kNever; }
    // The value has left the index and has been erased.
    virtual void OnEvicted(const Retention& retention, const std::string& key, storage::Retained& value) = 0;
    virtual void OnShrunk() = 0;
    // The value has lapsed or was evicted. Other records that belong to it can go with it.
    virtual void OnErased(const std::string& /*key*/, const storage::Retained& /*value*/) {}
  };

  // Records that are erased with a value.
  struct Attached {
    // What was read for them, roughly.
    size_t bytes = 0;
    // Erases those that were read. Returns false if there are more.
    std::function<bool()> erase{};
  };
  // Runs on the store's thread, with a value's key.
  using AttachedReader = std::function<Attached(records::Reader&, const std::string& key)>;

  // `keep_for` is a setting, and is read again at each use.
  Retention(const Deps& deps, records::Kind index, const absl::Duration& keep_for,
            const records::StartupState& saved, SizeLimit* limit = nullptr);

  uint64_t bytes() const { return bytes_; }
  void SetAttachedReader(AttachedReader read) { read_attached_ = std::move(read); }

  // Replaces whatever the key held. A value that has been kept before keeps its age. `attached_bytes` is the
  // size of other records that belong to it.
  void Keep(const std::string& key, storage::Retained& value, uint64_t attached_bytes = 0);

  // As Keep(), for a value that another node has kept for `age`.
  void Adopt(const std::string& key, storage::Retained& value, Millis age);

  // The key of a value's entry in an index.
  static std::string EntryKey(records::Kind index, const std::string& key, const storage::Retained& value);
  // Moves an entry from the index of `other` to this one.
  void TakeOver(Retention& other, const std::string& entry_key, uint64_t bytes);

 private:
  struct IndexEntry {
    records::StoreValue<std::string> size;
    records::StoreValue<storage::Retained> value;
    Attached attached{};
  };

  void Step(Wakeup& wakeup) override;
  void PrepareCommit() override;
  bool HasLapsed(Millis written) const {
    return written + absl::ToInt64Milliseconds(keep_for_) <= deps_.now.steady;
  }
  bool MustShrink() const { return is_half_erased_ || (limit_ != nullptr && limit_->MustShrink(*this)); }
  Millis EvictionTime(Millis written) const {
    return limit_ == nullptr ? kNever : limit_->EvictionTime(*this, written);
  }
  bool MustEvict(Millis written) const { return MustShrink() || EvictionTime(written) <= deps_.now.steady; }
  void Sweep();
  // False if the entry is to stay.
  bool Remove(IndexEntry& entry);
  void AddEntry(std::string entry_key, uint64_t bytes);
  void EraseEntry(std::string entry_key, uint64_t bytes);

  const Deps deps_;
  const records::Kind index_;
  const absl::Duration& keep_for_;
  SizeLimit* const limit_;
  // Versions rise from a random start, since a store takes keys faster in their order.
  uint64_t last_version_;
  ReadCursor oldest_;
  uint64_t bytes_ = 0;
  AttachedReader read_attached_;
  // Only some of the records attached to the oldest value are erased.
  bool is_half_erased_ = false;
};

}  // namespace waybill::core
