#include "broker/tools/repair/report.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "view/json.h"
#include "view/text.h"

namespace waybill::repair {
namespace {

std::string QueueLine(const std::string& name, const QueueReport& queue) {
  std::string line = absl::StrCat("queue ", name, ": ", view::Counted(queue.kept, "message"), " kept, ");
  if (queue.lost_is_exact) {
    absl::StrAppend(&line, queue.lost, " lost");
  } else {
    absl::StrAppend(&line, queue.lost == 0 ? "an unknown number" : absl::StrCat("at least ", queue.lost),
                    " lost");
  }
  if (queue.may_run_again > 0) absl::StrAppend(&line, "; ", queue.may_run_again, " may run again");
  if (queue.new_dead_letters > 0)
    absl::StrAppend(&line, "; ", queue.new_dead_letters,
                    " that may have reached the next node, or have lost their run, became dead letters");
  if (queue.held_keys > 0)
    absl::StrAppend(&line, "; dead letters hold ", view::Counted(queue.held_keys, "key"),
                    " until you retry or drop them");
  if (queue.record_lost) absl::StrAppend(&line, "; its counters are lost, and it is not paused");
  return line;
}

std::string LossLine(const Loss& loss) {
  if (loss.from.empty() && loss.to.empty()) return absl::StrCat("lost ", loss.kind, ": ", loss.consequence);
  const std::string range = loss.from == loss.to
                                ? "at " + loss.from
                                : absl::StrCat("from ", loss.from.empty() ? "the first" : loss.from, " to ",
                                               loss.to.empty() ? "the last" : loss.to);
  return absl::StrCat("lost ", loss.kind, " ", range, ": ", loss.consequence);
}

view::JsonObject QueueJson(const std::pair<const std::string, QueueReport>& entry) {
  const auto& [name, queue] = entry;
  view::JsonObject json;
  json.Text("name", name).Number("kept", queue.kept).Number("lost", queue.lost);
  json.Flag("lost_is_exact", queue.lost_is_exact).Number("may_run_again", queue.may_run_again);
  json.Number("new_dead_letters", queue.new_dead_letters).Number("held_keys", queue.held_keys);
  json.Flag("record_lost", queue.record_lost);
  return json;
}

view::JsonObject LossJson(const Loss& loss) {
  view::JsonObject json;
  json.Text("kind", loss.kind)
      .Text("from", loss.from)
      .Text("to", loss.to)
      .Text("consequence", loss.consequence);
  return json;
}

}  // namespace

std::vector<std::string> ReportLines(const Report& report) {
  std::vector<std::string> lines;
  lines.reserve(report.findings.size());
  for (const std::string& finding : report.findings) lines.push_back("found: " + finding);
  if (lines.empty() && report.losses.empty()) lines.emplace_back("found no damaged file");
  if (report.may_lack_commits) {
    lines.emplace_back(
        "whole commits may be missing, which the counts below cannot show: messages that they accepted are "
        "lost, those that they ended run again, and their changes to state and settings are undone");
  }
  if (report.has_older_values) {
    lines.emplace_back(
        "older values stand in for lost ones where there were any: ended messages may run again, "
        "and state and settings may be out of date");
  }
  for (const auto& [name, queue] : report.queues) lines.push_back(QueueLine(name, queue));
  for (const Loss& loss : report.losses) lines.push_back(LossLine(loss));
  for (const std::string& name : report.recreated_applications) {
    lines.push_back(absl::StrCat("application ", name,
                                 ": its added settings and its subscriptions are lost; add them again"));
  }
  if (report.ended_sessions > 0) {
    lines.push_back(absl::StrCat("ended ", view::Counted(report.ended_sessions, "client session"),
                                 ": a send that had no receipt yet may run twice if its sender repeats it"));
  }
  if (report.migrated) lines.emplace_back("the new folder has format 2, which release 0.1 cannot open");
  lines.push_back(absl::StrCat("wrote node ", report.node, " to ", report.folder));
  for (std::string& line : lines) line = view::Printable(line);
  return lines;
}

std::string ReportJson(const Report& report) {
  view::JsonObject json;
  json.Text("node", report.node).Text("folder", report.folder).Flag("migrated", report.migrated);
  json.Texts("findings", report.findings).Flag("may_lack_commits", report.may_lack_commits);
  json.Flag("has_older_values", report.has_older_values);
  json.Objects("queues", view::EachAsJson(report.queues, QueueJson));
  json.Objects("losses", view::EachAsJson(report.losses, LossJson));
  json.Texts("recreated_applications", report.recreated_applications);
  return json.Number("ended_sessions", report.ended_sessions).ToString();
}

}  // namespace waybill::repair
