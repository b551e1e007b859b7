#include "cli/partition_status.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/output.h"
#include "rpc/wire/partition_shares.h"

namespace waybill::cli {
namespace {

using NodeShare = admin::PartitionedStatus::Share;

const admin::PartitionedStatus* FindPartitioned(const admin::NodeStatus& node,
                                                const std::string& application) {
  const auto found =
      std::ranges::find(node.partitioned(), application, &admin::PartitionedStatus::application);
  return found == node.partitioned().end() ? nullptr : &*found;
}

bool LacksSetting(const NodeShare& share) { return share.error() == wire::kNotPartitionedThere; }

uint32_t PausedForMove(const NodeShare& share) {
  return share.paused() - std::min(share.paused(), share.lost());
}

const char* StateOfShare(const NodeShare& share) {
  if (LacksSetting(share)) return " (lacks the setting)";
  if (!share.error().empty()) return " (no answer)";
  return share.application().paused() ? " (paused)" : "";
}

view::JsonObject ShareJson(const NodeShare& share) {
  view::JsonObject json;
  json.Text("node", share.node()).Number("owned", share.owned()).Number("moving", share.moving());
  if (!share.error().empty()) return json.Text("error", share.error());
  const admin::ApplicationStatus& counts = share.application();
  if (PausedForMove(share) > 0) json.Number("paused_partitions", PausedForMove(share));
  json.Number("held", share.held()).Flag("paused", counts.paused()).Number("instances", counts.instances());
  return json.Number("messages", counts.messages())
      .Number("dead", counts.dead())
      .Number("handled", counts.handled());
}

Row ShareRow(const admin::PartitionedStatus& partitioned, const NodeShare& share) {
  const admin::ApplicationStatus& counts = share.application();
  const auto count = [&](auto number) { return share.error().empty() ? absl::StrCat(number) : "?"; };
  const uint32_t paused = PausedForMove(share);
  return {partitioned.application(),
          share.node() + StateOfShare(share),
          partitioned.partitions() == 0 ? "none yet"
                                        : absl::StrCat(share.owned(), " of ", partitioned.partitions()),
          absl::StrCat(share.moving(), paused > 0 ? absl::StrCat(" (", paused, " paused)") : ""),
          count(counts.instances()),
          count(counts.messages()),
          count(share.held()),
          count(counts.dead()),
          count(counts.handled())};
}

}  // namespace

void AddPartitioned(const admin::NodeStatus& node, const std::string& application, view::JsonObject& json) {
  const admin::PartitionedStatus* partitioned = FindPartitioned(node, application);
  if (partitioned == nullptr) return;
  view::JsonObject object;
  object.Number("partitions", partitioned->partitions())
      .Flag("complete", !HasPartialCounts(node, application));
  if (!partitioned->waiting_for().empty()) object.Text("waiting_for", partitioned->waiting_for());
  json.Object("partitioned", object.Objects("nodes", view::EachAsJson(partitioned->shares(), ShareJson)));
}

bool HasPartialCounts(const admin::NodeStatus& node, const std::string& application) {
  const admin::PartitionedStatus* partitioned = FindPartitioned(node, application);
  return partitioned != nullptr &&
         !std::ranges::all_of(partitioned->shares(), &std::string::empty, &NodeShare::error);
}

void NotePartialCounts(const admin::NodeStatus& node) {
  for (const admin::PartitionedStatus& partitioned : node.partitioned()) {
    for (const NodeShare& share : partitioned.shares()) {
      if (share.error().empty()) continue;
      Note(absl::StrCat("the counts of ", partitioned.application(), " lack node ", share.node(),
                        LacksSetting(share) ? ": " : ", which did not answer: ", share.error()));
    }
  }
}

void PrintShares(const admin::NodeStatus& node) {
  if (node.partitioned().empty()) return;
  std::vector<Row> rows{
      {"APPLICATION", "NODE", "PARTITIONS", "MOVING", "INSTANCES", "MESSAGES", "HELD", "DEAD", "HANDLED"}};
  for (const admin::PartitionedStatus& partitioned : node.partitioned()) {
    for (const NodeShare& share : partitioned.shares()) rows.push_back(ShareRow(partitioned, share));
  }
  Print("");
  PrintTable(std::move(rows));
}

}  // namespace waybill::cli
