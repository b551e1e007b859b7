#include "codegen/workflow_rules.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/call_rules.h"
#include "google/protobuf/descriptor.h"
#include "waybill/options.pb.h"

namespace waybill::codegen {
namespace {

namespace pb = google::protobuf;

const MethodRules& OptionsOf(const pb::MethodDescriptor& rpc) {
  return rpc.options().GetExtension(waybill::method);
}

std::vector<std::string> WorkflowNames(const pb::ServiceDescriptor& owner) {
  std::vector<std::string> names;
  for (int i = 0; i < owner.method_count(); ++i) {
    if (OptionsOf(*owner.method(i)).workflow()) names.emplace_back(owner.method(i)->name());
  }
  return names;
}

// Each of these two returns what is wrong, or an empty string.
std::string ProblemOfSignal(const pb::MethodDescriptor& rpc) {
  if (rpc.output_type()->full_name() != "google.protobuf.Empty")
    return absl::StrCat("returns ", rpc.output_type()->full_name(), "; it must return google.protobuf.Empty");
  if (WorkflowOfSignal(rpc) != nullptr) return "";
  const std::vector<std::string> workflows = WorkflowNames(*rpc.service());
  if (workflows.empty()) return "its service has no workflow";
  const std::string& named = OptionsOf(rpc).signal_of();
  return absl::StrCat(
      named.empty() ? "its service has several workflows" : named + " is no workflow of its service",
      "; set (waybill.method).signal_of to one of ", absl::StrJoin(workflows, ", "));
}

std::string ProblemOfWorkflowOrSignal(const pb::MethodDescriptor& rpc) {
  const MethodRules& rules = OptionsOf(rpc);
  if (rules.workflow() && rules.signal()) return "also a signal; choose one";
  if (rpc.client_streaming() || rpc.server_streaming()) return "streams; it must take and return one message";
  if (rules.has_bulk()) return "also bulk; choose one";
  if (rules.delivery() != DeliveryRule::DEFAULT && rules.delivery() != DeliveryRule::PERSISTENT)
    return "has another delivery rule than PERSISTENT; remove that option";
  if (const auto key = KeyFieldOf(*rpc.input_type()); key.ok() && *key == nullptr) {
    return absl::StrCat(rpc.input_type()->full_name(),
                        " has no key; mark the field that names the run with (waybill.field).key");
  }
  return rules.signal() ? ProblemOfSignal(rpc) : "";
}

}  // namespace

absl::Status CheckWorkflowOptions(const pb::MethodDescriptor& rpc) {
  const MethodRules& rules = OptionsOf(rpc);
  if (!rules.signal() && !rules.signal_of().empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "rpc ", rpc.full_name(), " has signal_of but is no signal; set (waybill.method).signal too"));
  }
  if (!rules.workflow() && !rules.signal()) return absl::OkStatus();
  const std::string problem = ProblemOfWorkflowOrSignal(rpc);
  if (problem.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("rpc ", rpc.full_name(), " is a ",
                                                 rules.workflow() ? "workflow" : "signal", " but ", problem));
}

const pb::MethodDescriptor* WorkflowOfSignal(const pb::MethodDescriptor& rpc) {
  if (!OptionsOf(rpc).signal()) return nullptr;
  std::string name = OptionsOf(rpc).signal_of();
  if (const std::vector<std::string> all = WorkflowNames(*rpc.service()); name.empty() && all.size() == 1)
    name = all.front();
  const pb::MethodDescriptor* named = rpc.service()->FindMethodByName(name);
  return named != nullptr && OptionsOf(*named).workflow() ? named : nullptr;
}

}  // namespace waybill::codegen
