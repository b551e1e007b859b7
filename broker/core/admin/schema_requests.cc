#include "broker/core/admin/schema_requests.h"

#include <string>
#include <utility>

#include "broker/core/common/digest.h"
#include "rpc/wire/names.h"
#include "waybill/address.h"

namespace waybill::core {

absl::Status SchemaRequests::Set(const admin::SchemaChange& change, const AdminResponder& responder) {
  absl::Status valid = wire::CheckName("application", change.application());
  if (change.has_schema()) valid.Update(Application::CheckGivenSchema(change.schema()));
  if (!valid.ok()) return valid;
  const absl::StatusOr<Application*> application = change.has_schema()
                                                       ? applications_.Open(change.application())
                                                       : applications_.Get(change.application());
  return application.ok() ? (*application)->SetSchema(change, responder) : application.status();
}

absl::StatusOr<std::shared_ptr<SchemaScan>> SchemaRequests::ScanFor(const admin::SchemaCheck& check,
                                                                    const SchemaVersions& versions,
                                                                    uint64_t digest) {
  constexpr size_t kMaxUnfinished = 4;
  if (const auto found = scans_.find(digest); found != scans_.end() && !check.cursor().empty())
    return found->second;
  const Address address(check.address());
  auto comparison = SchemaComparison::Create(std::string(address.application()), check.schema(), versions);
  if (!comparison.ok()) return comparison.status();
  if (scans_.size() == kMaxUnfinished) scans_.erase(scans_.begin());
  return scans_[digest] = std::make_shared<SchemaScan>(deps_, address, *std::move(comparison));
}

absl::Status SchemaRequests::Check(const admin::SchemaCheck& check, const AdminResponder& responder) {
  constexpr int kMaxGivenVersions = 64;
  const Address address(check.address());
  if (absl::Status valid = address.Check(); !valid.ok()) return valid;
  if (check.versions_size() > kMaxGivenVersions)
    return absl::InvalidArgumentError("the check has too many versions");
  const bool is_meant = address.node().empty() || address.node() == deps_.settings.node;
  const Application* application = is_meant ? applications_.Find(address.application()) : nullptr;
  const bool has_own = application != nullptr && !application->schema().versions().empty();
  const uint64_t digest = Digest({check.address(), " ", check.schema().SerializeAsString()});
  const auto scan = ScanFor(check, has_own ? application->schema().versions() : check.versions(), digest);
  if (!scan.ok()) return scan.status();

  admin::Response first;
  if (has_own && check.cursor().empty()) {
    wire::SchemaFindings current;
    application->schema().CompareWithCurrent((*scan)->comparison(), current);
    current.WriteTo(first);
    *first.mutable_schema_versions() = application->schema().versions();
  }
  // The read keeps the scan, which another check may push out of the map meanwhile.
  return SchemaScan::ReadPage(*scan, check.cursor(),
                              [this, kept = *scan, digest, responder, response = std::move(first)](
                                  const wire::SchemaFindings& findings, const std::string& cursor) mutable {
                                if (cursor.empty()) scans_.erase(digest);
                                findings.WriteTo(response);
                                response.set_cursor(cursor);
                                responder.Answer(std::move(response));
                              });
}

}  // namespace waybill::core
