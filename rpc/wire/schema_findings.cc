#include "rpc/wire/schema_findings.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace waybill::wire {
namespace {

constexpr size_t kMaxSchemaFindings = 100;
constexpr size_t kMaxNodesInAFinding = 10;

const char* NounFor(admin::SchemaFinding::Affected affected) {
  switch (affected) {
    case admin::SchemaFinding::QUEUED:
      return "queued message";
    case admin::SchemaFinding::DELAYED:
      return "delayed message";
    case admin::SchemaFinding::DEAD:
      return "dead letter";
    case admin::SchemaFinding::RESULTS:
      return "kept result";
    case admin::SchemaFinding::STATES:
      return "state";
    case admin::SchemaFinding::INSTANCES:
      return "running instance";
    case admin::SchemaFinding::REPLY_STREAMS:
      return "stream item";
    case admin::SchemaFinding::RUNS:
      return "open run";
    default:
      return "stored value";
  }
}

// Such as "3 queued messages and 1 state".
std::string AffectedText(const std::map<admin::SchemaFinding::Affected, uint64_t>& counts) {
  std::string text;
  size_t left = counts.size();
  for (const auto& [affected, count] : counts) {
    absl::StrAppend(&text, count, " ", NounFor(affected), count == 1 ? "" : "s");
    if (--left > 0) text += left == 1 ? " and " : ", ";
  }
  return text;
}

}  // namespace

void SchemaFindings::Add(const std::string& change, Affected affected, uint64_t count,
                         const std::string& node) {
  if (affected == admin::SchemaFinding::NOTHING) {
    if (notes_.size() < kMaxSchemaFindings && std::ranges::count(notes_, change) == 0)
      notes_.push_back(change);
  } else if (reasons_.size() < kMaxSchemaFindings || reasons_.contains(change)) {
    reasons_[change][node][affected] += count;
  }
}

void SchemaFindings::Add(const SchemaFindings& other) {
  admin::Response response;
  other.WriteTo(response);
  Add(response);
}

void SchemaFindings::Add(const admin::Response& response) {
  for (const admin::SchemaFinding& finding : response.schema_findings())
    Add(finding.change(), finding.affected(), finding.count(), finding.node());
}

void SchemaFindings::WriteTo(admin::Response& response) const {
  for (const std::string& note : notes_) response.add_schema_findings()->set_change(note);
  for (const auto& [change, nodes] : reasons_) {
    for (const auto& [node, counts] : nodes) {
      for (const auto& [affected, count] : counts) {
        admin::SchemaFinding& finding = *response.add_schema_findings();
        finding.set_change(change);
        finding.set_affected(affected);
        finding.set_count(count);
        finding.set_node(node);
      }
    }
  }
}

std::vector<std::string> SchemaFindings::Reasons() const {
  std::vector<std::string> reasons;
  for (const auto& [change, nodes] : reasons_) {
    std::vector<std::string> places;
    for (const auto& [node, counts] : nodes) {
      if (places.size() == kMaxNodesInAFinding) {
        places.push_back(absl::StrCat("more at ", nodes.size() - kMaxNodesInAFinding, " other nodes"));
        break;
      }
      places.push_back(absl::StrCat(AffectedText(counts), " at ", node));
    }
    reasons.push_back(absl::StrCat(change, "; this affects ", absl::StrJoin(places, ", and ")));
  }
  return reasons;
}

std::vector<std::string> SchemaFindings::Notes() const {
  std::vector<std::string> notes = notes_;
  std::erase_if(notes, [&](const std::string& note) { return reasons_.contains(note); });
  return notes;
}

}  // namespace waybill::wire
