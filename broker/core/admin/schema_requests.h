#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "absl/status/status.h"
#include "broker/core/application/application_registry.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/schema/schema_scan.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

// Admin requests that give an application a schema, or check one.
class SchemaRequests {
 public:
  SchemaRequests(const SchemaScan::Deps& deps, ApplicationRegistry& applications)
      : deps_(deps), applications_(applications) {}

  // An error means that the request was not begun, and is for the caller to report.
  absl::Status Set(const admin::SchemaChange& change, const AdminResponder& responder);
  absl::Status Check(const admin::SchemaCheck& check, const AdminResponder& responder);

 private:
  absl::StatusOr<std::shared_ptr<SchemaScan>> ScanFor(const admin::SchemaCheck& check,
                                                      const SchemaVersions& versions, uint64_t digest);

  const SchemaScan::Deps deps_;
  ApplicationRegistry& applications_;
  // The unfinished checks, by a digest of their address and schema, so that a further page parses nothing.
  std::map<uint64_t, std::shared_ptr<SchemaScan>> scans_;
};

}  // namespace waybill::core
