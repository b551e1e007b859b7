#include "broker/config/application_settings.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "broker/config/files.h"
#include "google/protobuf/reflection.h"
#include "rpc/wire/flow.h"
#include "rpc/wire/names.h"
#include "rpc/wire/settings_checks.h"
#include "rpc/wire/topics.h"
#include "waybill/address.h"

namespace waybill::config {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr std::string_view kDescriptions =
#include "application_settings.inc"
    ;

absl::Status CheckAddressText(std::string_view address) { return Address(address).Check(); }
absl::Status CheckAccountText(std::string_view name) { return wire::CheckName("account", name); }

constexpr std::array kValueTypes{
    ValueType{"boolean", ValueType::Kind::kBoolean},
    ValueType{"count", ValueType::Kind::kCount, "N"},
    ValueType{"attempts", ValueType::Kind::kAttempts, "N|unlimited"},
    ValueType{"duration", ValueType::Kind::kDuration, "DURATION"},
    ValueType{"size", ValueType::Kind::kSize, "SIZE"},
    ValueType{"choice", ValueType::Kind::kChoice},
    ValueType{"path", ValueType::Kind::kPath, "PATH", CheckPath},
    ValueType{"account", ValueType::Kind::kText, "ACCOUNT", CheckAccountText},
    ValueType{"variable", ValueType::Kind::kText, "NAME", CheckVariableName},
    ValueType{"address", ValueType::Kind::kText, "ADDRESS", CheckAddressText},
    ValueType{"caller_pattern", ValueType::Kind::kText, "APP[@NODE]", wire::CheckAddressPattern},
    ValueType{"node_pattern", ValueType::Kind::kText, "NODE", wire::CheckNodePattern},
    ValueType{"topic_pattern", ValueType::Kind::kText, "PATTERN", wire::CheckTopicPattern},
    ValueType{"service", ValueType::Kind::kText, "pkg.Service", wire::CheckServiceName},
    ValueType{"rate", ValueType::Kind::kText, "N/TIME", wire::CheckRate},
    ValueType{"url", ValueType::Kind::kText, "URL", wire::CheckEndpoint},
};

const ValueType& ValueTypeNamed(const std::string& name) {
  const auto* found = std::ranges::find(kValueTypes, name, &ValueType::name);
  if (found == kValueTypes.end()) throw std::logic_error("application_settings.json: no type " + name);
  return *found;
}

SettingDescription ReadDescription(const nlohmann::json& entry) {
  const std::string field = entry.at("field");
  const std::string key = entry.value("key", field);
  const std::string dashed = absl::StrReplaceAll(key, {{"_", "-"}, {".", "-"}});
  return {.field = field,
          .type = entry.at("type"),
          .list = entry.value("list", false),
          .choices = entry.value("choices", std::vector<std::string>()),
          .min = entry.value("min", int64_t{0}),
          .label = entry.at("label"),
          .help = entry.at("help"),
          .default_text = entry.value("default", ""),
          .group = entry.value("group", ""),
          .common = entry.value("common", false),
          .file_only = entry.value("file_only", false),
          .key = key,
          .flag = entry.value("flag", "--" + dashed),
          .json = entry.value("json", field),
          .table = entry.value("table", ""),
          .column = entry.value("column", absl::AsciiStrToUpper(dashed))};
}

// Returns an empty path if the type has no such field.
Setting::FieldPath FindFieldPath(const Descriptor* type, const std::string& dotted_names) {
  Setting::FieldPath path;
  for (const absl::string_view name : absl::StrSplit(dotted_names, '.')) {
    const FieldDescriptor* field = type == nullptr ? nullptr : type->FindFieldByName(std::string(name));
    if (field == nullptr) return {};
    path.push_back(field);
    type = field->message_type();
  }
  return path;
}

std::vector<Setting> SettingsOfType(const Descriptor* type) {
  std::vector<Setting> settings;
  for (const nlohmann::json& entry : nlohmann::json::parse(kDescriptions)) {
    const SettingDescription description = ReadDescription(entry);
    if (FindFieldPath(admin::ApplicationSettings::descriptor(), description.field).empty())
      throw std::logic_error("application_settings.json: no field " + description.field);
    if (Setting::FieldPath path = FindFieldPath(type, description.field); !path.empty())
      settings.emplace_back(description, ValueTypeNamed(description.type), std::move(path));
  }
  return settings;
}

void SetNumber(Message& message, const FieldDescriptor* field, int64_t number) {
  const auto& reflection = *message.GetReflection();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_UINT32:
      return reflection.SetUInt32(&message, field, static_cast<uint32_t>(number));
    case FieldDescriptor::CPPTYPE_UINT64:
      return reflection.SetUInt64(&message, field, number);
    default:
      return reflection.SetInt64(&message, field, number);
  }
}

// A newer broker may report a value for which this program has no word.
std::string ChoiceWord(const std::vector<std::string>& choices, int number) {
  return number >= 0 && number < std::ssize(choices) ? choices[number] : std::to_string(number);
}

}  // namespace

int64_t Setting::max() const {
  return field().cpp_type() == FieldDescriptor::CPPTYPE_UINT32 ? INT32_MAX : INT64_MAX;
}

bool Setting::IsSet(const Message& settings) const {
  const Message& parent = Parent(settings);
  const auto& reflection = *parent.GetReflection();
  return is_list() ? reflection.FieldSize(parent, &field()) > 0 : reflection.HasField(parent, &field());
}

SettingValue Setting::Get(const Message& settings) const {
  const Message& parent = Parent(settings);
  const auto& reflection = *parent.GetReflection();
  if (is_list()) {
    const auto texts = reflection.GetRepeatedFieldRef<std::string>(parent, &field());
    return std::vector<std::string>(texts.begin(), texts.end());
  }
  switch (field().cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return reflection.GetBool(parent, &field());
    case FieldDescriptor::CPPTYPE_STRING:
      return reflection.GetString(parent, &field());
    case FieldDescriptor::CPPTYPE_ENUM:
      return ChoiceWord(description_.choices, reflection.GetEnumValue(parent, &field()));
    case FieldDescriptor::CPPTYPE_UINT32:
      return int64_t{reflection.GetUInt32(parent, &field())};
    case FieldDescriptor::CPPTYPE_UINT64:
      return static_cast<int64_t>(std::min<uint64_t>(reflection.GetUInt64(parent, &field()), INT64_MAX));
    default:
      return reflection.GetInt64(parent, &field());
  }
}

void Setting::Set(const SettingValue& value, Message& settings) const {
  Message& parent = MutableParent(settings);
  const auto& reflection = *parent.GetReflection();
  if (const auto* flag = std::get_if<bool>(&value)) {
    reflection.SetBool(&parent, &field(), *flag);
  } else if (const auto* number = std::get_if<int64_t>(&value)) {
    SetNumber(parent, &field(), std::min(*number, max()));
  } else if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
    for (const std::string& text : *texts) reflection.AddString(&parent, &field(), text);
  } else if (is_list()) {
    reflection.AddString(&parent, &field(), std::get<std::string>(value));
  } else if (type_->kind == ValueType::Kind::kChoice) {
    const std::vector<std::string>& choices = description_.choices;
    const auto chosen = std::ranges::find(choices, std::get<std::string>(value));
    reflection.SetEnumValue(&parent, &field(), static_cast<int>(chosen - choices.begin()));
  } else {
    reflection.SetString(&parent, &field(), std::get<std::string>(value));
  }
}

const Message& Setting::Parent(const Message& settings) const {
  const Message* parent = &settings;
  for (size_t i = 0; i + 1 < path_.size(); ++i)
    parent = &parent->GetReflection()->GetMessage(*parent, path_[i]);
  return *parent;
}

Message& Setting::MutableParent(Message& settings) const {
  Message* parent = &settings;
  for (size_t i = 0; i + 1 < path_.size(); ++i)
    parent = parent->GetReflection()->MutableMessage(parent, path_[i]);
  return *parent;
}

const std::vector<Setting>& ApplicationSettingList() {
  static const std::vector<Setting> settings = SettingsOfType(admin::ApplicationSettings::descriptor());
  return settings;
}

const std::vector<Setting>& MethodSettingList() {
  static const std::vector<Setting> settings = SettingsOfType(admin::MethodSettings::descriptor());
  return settings;
}

int64_t ToSettingMilliseconds(absl::Duration duration) {
  return absl::ToInt64Milliseconds(absl::Ceil(duration, absl::Milliseconds(1)));
}

}  // namespace waybill::config
