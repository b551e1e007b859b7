#include "waybill/schema_check.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/descriptor.pb.h"
#include "rpc/wire/names.h"
#include "rpc/wire/schema_findings.h"
#include "waybill/options.pb.h"

namespace waybill {
namespace {

void AddFileAndImports(const google::protobuf::FileDescriptor& file,
                       std::set<const google::protobuf::FileDescriptor*>& added,
                       google::protobuf::FileDescriptorSet& set) {
  if (!added.insert(&file).second) return;
  for (int i = 0; i < file.dependency_count(); ++i) AddFileAndImports(*file.dependency(i), added, set);
  google::protobuf::FileDescriptorProto& copy = *set.add_file();
  file.CopyTo(&copy);
  file.CopySourceCodeInfoTo(&copy);
}

// The network's nodes, with those that host the application first, since the others need their versions.
absl::StatusOr<std::vector<std::string>> NodesToCheck(const admin::NodeStatus& status,
                                                      const Address& application) {
  std::vector<std::string> hosts;
  std::vector<std::string> others;
  std::vector<std::string> known;
  for (const admin::KnownNode& node : status.nodes()) {
    const bool counts = application.node().empty() || application.node() == node.name();
    const bool has_it = counts && std::ranges::count(node.applications(), application.application()) > 0;
    (has_it ? hosts : others).push_back(node.name());
    if (counts) known.insert(known.end(), node.applications().begin(), node.applications().end());
  }
  if (hosts.empty()) {
    return absl::NotFoundError(absl::StrCat("no node has an application ",
                                            wire::Quoted(application.ToString()),
                                            wire::DidYouMean(application.application(), known)));
  }
  hosts.insert(hosts.end(), others.begin(), others.end());
  return hosts;
}

// Puts the first versions that it learns into the request.
absl::Status CheckAtNode(const Admin& admin, admin::Request& request, wire::SchemaFindings& findings) {
  admin::SchemaCheck& check = *request.mutable_check_schema();
  check.clear_cursor();
  do {
    const absl::StatusOr<admin::Response> page = admin.Ask(request);
    if (!page.ok()) return page.status();
    findings.Add(*page);
    if (check.versions().empty()) *check.mutable_versions() = page->schema_versions();
    check.set_cursor(page->cursor());
  } while (!check.cursor().empty());
  return absl::OkStatus();
}

}  // namespace

wire::Schema SchemaOfFiles(const std::vector<const google::protobuf::FileDescriptor*>& files) {
  wire::Schema schema;
  std::set<const google::protobuf::FileDescriptor*> added;
  google::protobuf::FileDescriptorSet set;
  for (const google::protobuf::FileDescriptor* file : files) {
    AddFileAndImports(*file, added, set);
    for (int i = 0; i < file->service_count(); ++i) {
      wire::HostedService& hosted = *schema.add_services();
      hosted.set_name(std::string(file->service(i)->full_name()));
      hosted.set_version(file->service(i)->options().GetExtension(waybill::service).version());
    }
  }
  schema.set_files(set.SerializeAsString());
  return schema;
}

absl::StatusOr<SchemaReport> CheckSchema(const Admin& admin, const Address& application,
                                         const wire::Schema& schema) {
  if (absl::Status valid = application.Check(); !valid.ok()) return valid;
  admin::Request request;
  request.mutable_status();
  const absl::StatusOr<admin::Response> network = admin.Ask(request);
  if (!network.ok()) return network.status();
  const absl::StatusOr<std::vector<std::string>> nodes = NodesToCheck(network->status(), application);
  if (!nodes.ok()) return nodes.status();

  request.mutable_check_schema()->set_address(application.ToString());
  *request.mutable_check_schema()->mutable_schema() = schema;
  SchemaReport report;
  wire::SchemaFindings findings;
  for (const std::string& node : *nodes) {
    request.set_node(node);
    absl::Status checked = CheckAtNode(admin, request, findings);
    if (absl::IsInvalidArgument(checked)) return checked;
    if (!checked.ok()) report.unreachable.push_back({.node = node, .why = std::move(checked)});
  }
  report.reasons = findings.Reasons();
  report.notes = findings.Notes();
  return report;
}

}  // namespace waybill
