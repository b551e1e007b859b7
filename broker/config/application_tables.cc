#include "broker/config/application_tables.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/config/application_settings.h"
#include "broker/config/endpoint_headers.h"
#include "broker/config/files.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/settings_checks.h"
#include "waybill/address.h"

namespace waybill::config {
namespace {

absl::Status CheckApplicationName(std::string_view name) { return wire::CheckName("application", name); }
absl::Status CheckTaskType(std::string_view name) { return wire::CheckName("task", name); }
absl::Status CheckTaskAddress(std::string_view address) { return Address(address).Check(); }

int64_t ReadAttempts(Section& table, std::string_view key) {
  if (!table.HasText(key)) return table.Integer(key, 1).value_or(0);
  return table.Word(key, {"unlimited"}) ? kUnlimitedAttempts : 0;
}

// Returns zero or an empty value, which means "not set", if the key is absent or wrong.
SettingValue ReadValue(Section& table, std::string_view key, const Setting& setting,
                       const std::string& folder) {
  using enum ValueType::Kind;
  const SettingDescription& description = setting.description();
  if (setting.is_list()) return table.List(key, setting.type().check);
  switch (setting.type().kind) {
    case kBoolean:
      return table.Flag(key).value_or(false);
    case kCount:
      return table.Integer(key, description.min, setting.max()).value_or(0);
    case kAttempts:
      return ReadAttempts(table, key);
    case kDuration:
      return ToSettingMilliseconds(
          table.Duration(key, absl::Milliseconds(description.min)).value_or(absl::ZeroDuration()));
    case kSize:
      return static_cast<int64_t>(table.Size(key, description.min).value_or(0));
    case kChoice:
      return table.Word(key, description.choices).value_or(description.choices.front());
    case kPath:
      return ReadPath(table, key, folder).value_or("");
    case kText:
      break;
  }
  return table.Text(key, setting.type().check).value_or("");
}

// Reads the described settings into one application's or one method's message.
class SettingsReader {
 public:
  SettingsReader(const std::vector<Setting>& settings, const std::string& folder,
                 google::protobuf::Message& message)
      : settings_(settings), folder_(folder), message_(message) {}

  // Reads the settings whose keys are `prefix` and one more word. `table` is the one that `prefix` names.
  void Read(Section& table, std::string_view prefix = "") const {
    for (const Setting& setting : settings_) {
      const std::string_view key = setting.description().key;
      if (key.starts_with(prefix) && key.find('.', prefix.size()) == std::string_view::npos)
        setting.Set(ReadValue(table, key.substr(prefix.size()), setting, folder_), message_);
    }
  }

 private:
  const std::vector<Setting>& settings_;
  const std::string& folder_;
  google::protobuf::Message& message_;
};

void ReadRetry(Section& table, const SettingsReader& reader, const auto& settings) {
  table.Table("retry", [&](Section& retry) {
    reader.Read(retry, "retry.");
    if (settings.retry().max_ms() != 0 && settings.retry().max_ms() < settings.retry().first_ms())
      retry.Refuse("max", "must not be less than first");
  });
}

void ReadMethods(Section& table, const std::string& folder, admin::ApplicationSettings& application) {
  std::set<std::string> names;
  table.Tables("method", [&](Section& entry) {
    admin::MethodSettings& method = *application.add_methods();
    method.set_name(entry.UniqueName(wire::CheckMethodName, names));
    const SettingsReader reader(MethodSettingList(), folder, method);
    reader.Read(entry);
    ReadRetry(entry, reader, method);
  });
}

void CheckPartitions(Section& table, const admin::ApplicationSettings& application) {
  const auto& nodes = application.nodes();
  if (application.partitions() > wire::kMaxPartitions) {
    table.Refuse("partitions", absl::StrCat("must be at most ", wire::kMaxPartitions));
  } else if (nodes.empty() ||
             std::ranges::any_of(nodes, [](const std::string& node) { return wire::IsFleet(node); }) ||
             std::cmp_less(std::set<std::string>(nodes.begin(), nodes.end()).size(), nodes.size())) {
    table.Refuse("partitions", "needs `nodes` with the name of each node once, and no pattern");
  }
}

void ReadApplication(Section& table, const std::string& folder, admin::ApplicationSettings& application) {
  const SettingsReader reader(ApplicationSettingList(), folder, application);
  reader.Read(table);
  ReadRetry(table, reader, application);
  table.Table("endpoint_options", [&](Section& options) {
    reader.Read(options, "endpoint_options.");
    // This only checks the secret. Every reader sees the settings, so they hold its place and not its text.
    if (!options.has_problems()) ReadSecret(options, "secret", folder, 1);
    ReadEndpointHeaders(options, folder, application);
  });
  table.CheckWhole(wire::CheckEndpoints(application));
  if (application.partitions() > 0) CheckPartitions(table, application);
  // `callers = []` admits only the application itself, whereas an empty field admits anyone.
  if (table.Has("callers") && application.callers().empty()) application.add_callers(application.name());
  ReadMethods(table, folder, application);
}

}  // namespace

void ReadApplications(Section& top, Config& config) {
  std::set<std::string> names;
  top.Tables("application", [&](Section& table) {
    admin::ApplicationSettings& application = config.settings.applications.emplace_back();
    application.set_name(table.UniqueName(CheckApplicationName, names));
    ReadApplication(table, config.folder, application);
  });
  std::set<std::string> types;
  top.Tables("task", [&](Section& table) {
    Task& task = config.tasks.emplace_back();
    task.type = table.UniqueName(CheckTaskType, types);
    task.address = table.Text("address", CheckTaskAddress).value_or(task.type);
    task.method = table.Text("method", wire::CheckMethodName).value_or("");
  });
}

}  // namespace waybill::config
