#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "broker/core/application/dispatch_context.h"
#include "broker/core/application/release.h"
#include "broker/core/application/rollout.h"
#include "broker/core/schema/schema_comparison.h"
#include "broker/core/topology/network.h"
#include "rpc/wire/schema_findings.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

// An application's schema, the versions that it has had, and the warnings about them.
//
// The schema is what the connected releases offer, together with one that an operator has given. The version
// that appeared last comes first, so an old instance that restarts takes nothing back. With no release
// connected, the last schema stays.
class ApplicationSchema {
 public:
  ApplicationSchema(DispatchContext& context, const Rollout& rollout, Network& network,
                    storage::Application& record);

  // Wraps a schema that an operator has given.
  static std::shared_ptr<const Release> AsRelease(const wire::Schema& schema);

  const SchemaVersions& versions() const { return record_.schema_versions(); }
  // Null if the release has no schema, or one that is not among the versions.
  const admin::SchemaVersion* VersionOf(const Release& release) const;

  // These return whether the record has changed. Update() follows a change of the connected releases.
  bool Update() { return Update(/*keeps_last=*/true); }
  // `given` may be null.
  bool SetGiven(std::shared_ptr<const Release> given);
  const Release* given() const { return given_.get(); }
  // The services of the given schema that no instance offers, or last did.
  std::set<std::string> OnlyGivenServices() const;

  // Adds the changes from the schemas in use: as reasons where instances run them, and else as notes.
  void CompareWithCurrent(const SchemaComparison& comparison, wire::SchemaFindings& findings) const;

  // Replaces the warnings about one schema, and logs them unless that schema had some already. Returns
  // whether the record has changed.
  bool SetWarnings(uint64_t digest, const std::vector<std::string>& warnings);
  void AddWarnings(admin::ApplicationStatus& status) const;

 private:
  bool Update(bool keeps_last);
  bool MarkInUse(const std::vector<const Release*>& releases);
  void AddVersion(const SchemaOutline& outline, Millis since);
  bool Publish(std::vector<const Release*> releases);

  DispatchContext& context_;
  const Rollout& rollout_;
  Network& network_;
  storage::Application& record_;
  std::shared_ptr<const Release> given_;
};

}  // namespace waybill::core
