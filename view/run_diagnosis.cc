#include "view/run_diagnosis.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "rpc/wire/ids.h"
#include "view/report.h"
#include "view/runs.h"
#include "waybill/address.h"

namespace waybill::view {
namespace {

constexpr size_t kMaxDiagnosedSteps = 20;
// A silent node makes each trace wait for its timeout, so no further one starts after this.
constexpr absl::Duration kMaxTracingTime = absl::Seconds(5);

std::optional<wire::JournalEntry> FetchEntry(const Admin& admin, const wire::RunReport& run,
                                             const std::string& node, uint32_t number) {
  admin::Request request;
  request.set_node(node);
  wire::RunSelection& selection = *request.mutable_show_run();
  selection.set_application(run.application());
  selection.set_method(run.method());
  selection.set_key(run.key());
  selection.set_run(run.run());
  selection.set_first_entry(number);
  selection.set_limit(1);
  const absl::StatusOr<admin::Response> response = admin.Ask(std::move(request));
  if (!response.ok() || response->journal().empty()) return std::nullopt;
  return response->journal(0);
}

std::string TraceStep(const Admin& admin, const wire::Id& id) {
  const absl::StatusOr<Journey> journey = admin.Follow(FromWire(id));
  if (!journey.ok()) return absl::StrCat(wire::IdText(id), " cannot be traced: ", journey.status().message());
  std::string why = Whereabouts(journey->reports.back());
  for (const Journey::Unreachable& unreachable : journey->unreachable)
    absl::StrAppend(&why, " Node ", unreachable.node, " cannot be asked: ", unreachable.why.message(), ".");
  return why;
}

// For a partitioned application.
std::string OwnerOfRun(const Admin& admin, const wire::RunReport& run) {
  admin::Request request;
  request.mutable_explain()->set_destination(run.application());
  request.mutable_explain()->set_key(run.key());
  const admin::Response response = admin.Ask(std::move(request)).value_or(admin::Response());
  const auto& destinations = response.explanation().destinations();
  return destinations.empty() ? "" : std::string(Address(destinations[0].address()).node());
}

std::vector<std::string> ObstaclesOf(const Admin& admin, const std::string& name, const std::string& node) {
  admin::Request request;
  request.set_node(node);
  request.mutable_status();
  const admin::Response response = admin.Ask(std::move(request)).value_or(admin::Response());
  std::vector<std::string> obstacles;
  for (const admin::ApplicationStatus& application : response.status().applications()) {
    if (application.settings().name() != name) continue;
    if (application.instances() == 0)
      obstacles.push_back(absl::StrCat("no instance of ", name, " is running"));
    if (application.paused()) obstacles.push_back(absl::StrCat("the queue of ", name, " is paused"));
    if (!application.limited_by().empty())
      obstacles.push_back(absl::StrCat("messages for ", name, " wait for ", application.limited_by()));
  }
  if (response.has_status() && response.status().disk() != admin::NodeStatus::OPEN)
    obstacles.push_back(absl::StrCat("the disk of node ", node, " is nearly full"));
  return obstacles;
}

}  // namespace

RunDiagnosis RunDiagnosis::Of(const Admin& admin, const wire::RunReport& run, const std::string& node) {
  RunDiagnosis diagnosis;
  if (!IsOpen(run.state())) return diagnosis;
  diagnosis.obstacles = ObstaclesOf(admin, run.application(), node.empty() ? OwnerOfRun(admin, run) : node);
  const absl::Time trace_until = absl::Now() + kMaxTracingTime;
  for (const uint32_t number : run.open_steps()) {
    std::optional<wire::JournalEntry> entry = FetchEntry(admin, run, node, number);
    if (!entry) break;
    const bool is_traced = entry->kind() != wire::JournalEntry::TIMER && absl::Now() < trace_until;
    std::string why = is_traced ? TraceStep(admin, entry->message()) : "";
    diagnosis.open_steps.push_back(
        {.item = {.number = number, .entry = *std::move(entry)}, .why = std::move(why)});
    if (diagnosis.open_steps.size() == kMaxDiagnosedSteps) break;
  }
  return diagnosis;
}

void RunDiagnosis::AddTo(JsonObject& json, const JournalDecoder& decoder) const {
  const auto step_json = [&](const OpenStep& step) {
    JsonObject object = decoder.Json(step.item);
    if (!step.why.empty()) object.Text("why", step.why);
    return object;
  };
  json.Objects("open_steps", EachAsJson(open_steps, step_json)).Texts("obstacles", obstacles);
}

}  // namespace waybill::view
