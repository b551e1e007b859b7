#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/core/now.h"
#include "broker/core/schema/schema_types.h"
#include "broker/core/schema/stored_values.h"
#include "broker/core/schema/type_changes.h"
#include "waybill/admin.pb.h"
#include "waybill/builtin.pb.h"

namespace waybill::core {

using SchemaVersions = google::protobuf::RepeatedPtrField<admin::SchemaVersion>;

// Tells what a new schema of an application would misread, given the versions that the application has had.
//
// A state names the version that wrote it. A message or a result counts as written by each version that was
// in use at its time.
class SchemaComparison {
 public:
  // Fails if the new schema cannot be read. It passes over a version that cannot.
  static absl::StatusOr<std::unique_ptr<SchemaComparison>> Create(const std::string& application,
                                                                  const wire::Schema& schema,
                                                                  const SchemaVersions& versions);

  // Makes it no change that the new schema lacks this method, or the type of this event.
  void AllowMissing(const std::string& method) { allowed_missing_.insert(method); }

  // Whether anything stored could be affected. If not, the store need not be read.
  bool HasChanges() const;
  // The changes since one version, in the requests and replies of its methods and in these typed events.
  Changes TypeChangesSince(uint32_t version, const std::set<std::string>& events) const;
  // The same for a version that still runs, and so also reads what the new schema writes. Any declared type
  // may be that of a state.
  Changes TypeChangesBeside(uint32_t version, const std::set<std::string>& events, bool has_states) const;
  Changes MethodsRemovedSince(uint32_t version) const;

  // Each gives the changes that affect one stored thing.
  Changes InMessage(const std::string& method, std::string_view payload, Millis accepted_at) const;
  // For the signals of an open run, which may have any of those of its workflow.
  Changes InRun(const std::string& workflow, Millis started_at) const;
  Changes InResult(const wire::Result& result, Millis written_at) const;
  Changes InState(const wire::State& state) const;
  Changes InValues(const StoredValues& values) const;

  // Says what it has met so far and could not check, since the new schema does not declare its type.
  const std::set<std::string>& unchecked() const { return unchecked_; }

 private:
  struct Version {
    uint32_t number;
    Millis since;
    Millis until;
    std::unique_ptr<SchemaTypes> types;
    // Those of requests that had a key, by which its states were stored.
    Changes key_changes{};
  };

  SchemaComparison() = default;

  void AddVersion(const admin::SchemaVersion& version);
  const Version* Find(uint32_t number) const;
  // Null stands for an unknown writer, if there is no version.
  std::vector<const Version*> WritersBetween(Millis earliest, Millis latest) const;
  std::vector<const Version*> WritersAt(Millis time) const { return WritersBetween(time, time); }
  void NoteUnchecked(const std::string& what, const std::string& name) const;
  bool IsRemoved(const std::string& method) const;
  bool IsRemovedEvent(const std::string& method, Millis accepted_at) const;
  void AddStoredValue(const Version* writer, const std::string& type, std::string_view value,
                      Changes& changes) const;
  const Changes& SignalChanges(const Version& writer, const std::string& workflow) const;
  void AddSaga(const Version* writer, const SagaState& saga, Changes& changes) const;

  std::unique_ptr<SchemaTypes> types_;
  // The oldest first.
  std::vector<Version> versions_;
  // The new schema's methods, by the `reply_of` of their results.
  std::map<uint32_t, std::string> replies_;
  std::set<std::string> allowed_missing_;
  mutable std::set<std::string> unchecked_;
  // By version and workflow.
  mutable std::map<std::pair<uint32_t, std::string>, Changes> signal_changes_;
};

}  // namespace waybill::core
