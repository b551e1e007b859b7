#include "cli/settings_output.h"

#include <algorithm>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/config/application_settings.h"
#include "view/text.h"

namespace waybill::cli {
namespace {

using config::Setting;
using config::SettingValue;
using config::ValueType;

void AddValue(view::JsonObject& json, const std::string& name, const SettingValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) json.Flag(name, *flag);
  if (const auto* number = std::get_if<int64_t>(&value)) json.Number(name, *number);
  if (const auto* text = std::get_if<std::string>(&value)) json.Text(name, *text);
  if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) json.Texts(name, *texts);
}

// A setting whose JSON name is "outer.inner" goes into a nested object.
view::JsonObject ValuesJson(const std::vector<Setting>& settings, const google::protobuf::Message& message) {
  view::JsonObject json;
  std::map<std::string, view::JsonObject> nested;
  for (const Setting& setting : settings) {
    const std::string& name = setting.description().json;
    if (const size_t dot = name.find('.'); dot == std::string::npos) {
      AddValue(json, name, setting.Get(message));
    } else {
      AddValue(nested[name.substr(0, dot)], name.substr(dot + 1), setting.Get(message));
    }
  }
  for (const auto& [name, object] : nested) json.Object(name, object);
  return json;
}

view::JsonObject MethodJson(const admin::MethodSettings& method) {
  return ValuesJson(config::MethodSettingList(), method).Text("name", method.name());
}

std::string NumberText(ValueType::Kind kind, int64_t number) {
  if (kind == ValueType::Kind::kDuration) return view::DurationText(number);
  if (kind == ValueType::Kind::kSize) return view::SizeText(number);
  return kind == ValueType::Kind::kAttempts && number < 0 ? "unlimited" : absl::StrCat(number);
}

std::string ValueText(const Setting& setting, const google::protobuf::Message& message) {
  if (!setting.IsSet(message)) return "";
  const SettingValue value = setting.Get(message);
  if (const auto* number = std::get_if<int64_t>(&value)) return NumberText(setting.type().kind, *number);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) return absl::StrJoin(*texts, ", ");
  return "yes";
}

}  // namespace

view::JsonObject SettingsJson(const admin::ApplicationSettings& settings) {
  return ValuesJson(config::ApplicationSettingList(), settings)
      .Objects("methods", view::EachAsJson(settings.methods(), MethodJson));
}

Row SettingHeadings(std::string_view table) {
  Row headings;
  for (const Setting& setting : config::ApplicationSettingList()) {
    if (setting.description().table == table) headings.push_back(setting.description().column);
  }
  return headings;
}

Row SettingCells(std::string_view table, const admin::ApplicationSettings& settings) {
  Row cells;
  for (const Setting& setting : config::ApplicationSettingList()) {
    if (setting.description().table == table) cells.push_back(ValueText(setting, settings));
  }
  return cells;
}

std::vector<Row> OtherSettingRows(const admin::ApplicationSettings& settings) {
  std::vector<Row> rows;
  for (const Setting& setting : config::ApplicationSettingList()) {
    if (setting.description().table.empty() && setting.IsSet(settings))
      rows.push_back({settings.name(), setting.description().key, ValueText(setting, settings)});
  }
  for (const admin::EndpointOptions::Header& header : settings.endpoint_options().headers()) {
    rows.push_back({settings.name(), "endpoint_options.headers." + header.name(),
                    header.file().empty() ? "env " + header.env() : "file " + header.file()});
  }
  for (const admin::MethodSettings& method : settings.methods()) {
    for (const Setting& setting : config::MethodSettingList()) {
      if (!setting.IsSet(method)) continue;
      rows.push_back(
          {settings.name(), setting.description().key + " of " + method.name(), ValueText(setting, method)});
    }
  }
  return rows;
}

std::vector<std::string> RemovedSettings(const admin::ApplicationSettings& before,
                                         const admin::ApplicationSettings& after) {
  std::vector<std::string> removed;
  for (const Setting& setting : config::ApplicationSettingList()) {
    const std::string& key = setting.description().key;
    if (!setting.is_list()) {
      if (setting.IsSet(before) && !setting.IsSet(after))
        removed.push_back(key + " " + ValueText(setting, before));
      continue;
    }
    const auto had = std::get<std::vector<std::string>>(setting.Get(before));
    const auto kept = std::get<std::vector<std::string>>(setting.Get(after));
    for (const std::string& item : had) {
      if (std::ranges::count(kept, item) == 0) removed.push_back(absl::StrCat(key, " ", item));
    }
  }
  for (const admin::MethodSettings& method : before.methods()) {
    if (std::ranges::count(after.methods(), method.name(), &admin::MethodSettings::name) == 0)
      removed.push_back("the settings of " + method.name());
  }
  return removed;
}

}  // namespace waybill::cli
