#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "broker/core/calls/retention.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/settings.h"
#include "broker/storage/records/reader.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

// Keeps the results of the queued calls that began on this node, within `keep_results` and `results_size`.
//
// At the size limit it erases the results that have been fetched, oldest first. Next it takes the replies out
// of the oldest of the others, which leaves an error that says so. Only then does it erase those. Fetched
// results also go while the disk is nearly full, but not at once: a result counts as fetched when it is sent,
// and a caller whose connection breaks must be able to ask again.
class ResultStore final : private Retention::SizeLimit {
 public:
  struct Deps {
    const Settings& settings;
    Retention::Deps retention;
    const DiskBudget& disk;
    admin::Drops& drops;
  };

  // A result as it was read, with its entry in the index of those that have not been fetched.
  struct Found {
    records::StoreValue<storage::Retained> value;
    std::optional<records::StoreValue<std::string>> unfetched_entry{};
  };

  ResultStore(const Deps& deps, const records::StartupState& saved);

  uint64_t bytes() const { return unfetched_.bytes() + fetched_.bytes() + trimmed_.bytes(); }

  struct Details {
    // The node that has given the result.
    std::string responder;
    bool fetched = false;
    // The call is listed with the dead letters until its result is fetched.
    bool unseen = false;
  };
  void Keep(wire::Result&& result, Details details);
  // The call's result is yet to come, from the node `sent_to` or from another run. It replaces any earlier
  // one. Ignores a call that began elsewhere.
  void MarkPending(const wire::Message& call, const std::string& sent_to);
  // Whether such a call has a record here from when it leaves this node until its result is dropped.
  bool StaysPending(const wire::Message& call) const;

  // For the store's thread.
  static Found Read(records::Reader& reader, const wire::Id& id);
  void MarkFetched(Found& found);

  // The settings or the disk's level have changed.
  void OnLimitsChanged() { OnShrunk(); }

 private:
  // Results written at or after `written` may be on their way to a caller until `until`.
  struct Fetch {
    Millis written;
    Millis until;
  };

  void NoteFetch(Millis written);
  bool MustShrink(const Retention& retention) const override;
  Millis EvictionTime(const Retention& retention, Millis written) const override;
  void OnEvicted(const Retention& retention, const std::string& key, storage::Retained& value) override;
  void OnShrunk() override;

  const Deps deps_;
  Retention fetched_;
  Retention unfetched_;
  Retention trimmed_;
  // Set from when the limit is passed until the results are well below it.
  bool shrinking_ = false;
  // Of the results fetched after they were written. Both fields rise from front to back.
  std::deque<Fetch> recent_fetches_;
};

}  // namespace waybill::core
