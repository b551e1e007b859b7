#include "broker/config/reload.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "broker/config/broker_table.h"

namespace waybill::config {
namespace {

// A cut at a line's end cannot be told from the deletion of the last lines.
bool IsCutWithinLine(std::string_view whole, std::string_view part) {
  const auto is_line_break = [](char c) { return c == '\r' || c == '\n'; };
  return !part.empty() && part.size() < whole.size() && whole.starts_with(part) &&
         !is_line_break(part.back()) && !is_line_break(whole[part.size()]);
}

std::set<std::string> DeclaredItems(const Config& config) {
  std::set<std::string> items;
  const auto add = [&](const std::string& kind, const std::string& name) {
    items.insert(absl::StrCat(kind, " \"", name, "\""));
  };
  for (const core::Account& account : config.settings.accounts) add("account", account.name);
  for (const admin::NodeSettings& node : config.settings.nodes) add("node", node.name());
  for (const admin::RouteSettings& route : config.settings.routes) add("route", route.name());
  for (const admin::ScheduleSettings& schedule : config.settings.schedules) add("schedule", schedule.name());
  for (const Task& task : config.tasks) add("task", task.type);
  for (const admin::ApplicationSettings& application : config.settings.applications) {
    add("application", application.name());
    if (!application.callers().empty()) add("the limit on callers of", application.name());
    for (const std::string& pattern : application.subscribe())
      add("the subscription to " + pattern + " of", application.name());
  }
  return items;
}

}  // namespace

absl::Status CheckReload(const Config& current, const Config& wanted) {
  if (!current.settings.accounts.empty() && wanted.settings.accounts.empty()) {
    return absl::FailedPreconditionError(
        "the file has no [[account]] any more, which would make every client an admin; to turn accounts off, "
        "restart the broker");
  }
  if (!current.file.keys.empty() && wanted.file.keys.empty()) {
    return absl::FailedPreconditionError(
        "the file is empty; to go back to the defaults, leave a line [broker] in it");
  }
  if (IsCutWithinLine(current.file.text, wanted.file.text)) {
    return absl::FailedPreconditionError(
        "the file is the earlier one cut off within a line; if it is complete, end it with a line break");
  }
  return absl::OkStatus();
}

std::vector<std::string> RemovedByReload(const Config& current, const Config& wanted) {
  std::vector<std::string> removed;
  std::ranges::set_difference(DeclaredItems(current), DeclaredItems(wanted), std::back_inserter(removed));
  return removed;
}

std::vector<std::string> KeysNeedingRestart(const Config& started, const Config& wanted) {
  const auto paths = [](const TlsOptions& tls) { return std::tie(tls.authority, tls.certificate, tls.key); };
  std::vector<std::string> keys = BrokerKeysNeedingRestart(started, wanted);
  if (paths(started.tls) != paths(wanted.tls)) keys.emplace_back("the paths under [tls]");
  return keys;
}

}  // namespace waybill::config
