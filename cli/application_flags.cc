#include "cli/application_flags.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/config/application_settings.h"
#include "cli/failure.h"
#include "cli/values.h"
#include "rpc/wire/names.h"
#include "rpc/wire/units.h"

namespace waybill::cli {
namespace {

using config::Setting;
using config::SettingValue;
using config::ValueType;

template <typename T>
absl::StatusOr<SettingValue> AsNumber(const absl::StatusOr<T>& parsed, auto to_number) {
  if (!parsed.ok()) return parsed.status();
  return SettingValue(static_cast<int64_t>(to_number(*parsed)));
}

absl::StatusOr<SettingValue> ParseChoice(const std::vector<std::string>& choices, std::string_view text) {
  const std::string word = absl::AsciiStrToLower(wire::Absl(text));
  if (std::ranges::count(choices, word) > 0) return SettingValue(word);
  return absl::InvalidArgumentError(
      absl::StrCat(wire::Quoted(text), " is not ", absl::StrJoin(choices, " or ")));
}

absl::StatusOr<SettingValue> ParseText(const ValueType& type, std::string_view text) {
  // The broker opens the file, and has a working directory of its own.
  if (type.kind == ValueType::Kind::kPath && !text.starts_with('/')) {
    return absl::InvalidArgumentError(absl::StrCat(
        wire::Quoted(text), " is not an absolute path; it names a file on the broker's machine"));
  }
  if (absl::Status valid = type.check(text); !valid.ok()) return valid;
  return SettingValue(std::string(text));
}

absl::StatusOr<SettingValue> ParseFlagValue(const Setting& setting, std::string_view text) {
  using enum ValueType::Kind;
  switch (setting.type().kind) {
    case kBoolean:
      return SettingValue(true);
    case kCount:
      return AsNumber(ReadCount(text), std::identity());
    case kAttempts:
      return AsNumber(ReadLimit(text),
                      [](int64_t limit) { return limit == kUnlimited ? config::kUnlimitedAttempts : limit; });
    case kDuration:
      return AsNumber(wire::ParseDuration(text), config::ToSettingMilliseconds);
    case kSize:
      return AsNumber(wire::ParseSize(text), std::identity());
    case kChoice:
      return ParseChoice(setting.description().choices, text);
    case kText:
    case kPath:
      break;
  }
  return ParseText(setting.type(), text);
}

// Owns the texts of one setting's flag, which a Parameter only refers to.
class SettingFlag {
 public:
  explicit SettingFlag(const Setting& setting)
      : setting_(&setting), usage_(setting.description().flag), help_(setting.description().help) {
    const config::SettingDescription& description = setting.description();
    if (!is_switch()) {
      absl::StrAppend(&usage_, " ", wire::Absl(setting.type().placeholder),
                      absl::StrJoin(description.choices, "|"));
    }
    if (!description.default_text.empty())
      absl::StrAppend(&help_, " (default: ", description.default_text, ")");
  }

  const config::SettingDescription& description() const { return setting_->description(); }

  Parameter AsParameter() const {
    Parameter parameter = Switch{usage_, help_};
    if (!is_switch())
      parameter.check = [this](std::string_view text) { return ParseFlagValue(*setting_, text).status(); };
    parameter.repeated = setting_->is_list();
    return parameter;
  }

  void Apply(const Arguments& arguments, admin::ApplicationSettings& settings) const {
    for (const std::string& text : arguments.All(Option<std::string>{usage_, ReadText, help_}))
      setting_->Set(ParseFlagValue(*setting_, text).value(), settings);
  }

 private:
  bool is_switch() const { return setting_->type().kind == ValueType::Kind::kBoolean; }

  const Setting* setting_;
  std::string usage_;
  std::string help_;
};

const std::vector<SettingFlag>& SettingFlags() {
  static const std::vector<SettingFlag> flags = [] {
    std::vector<SettingFlag> all;
    for (const Setting& setting : config::ApplicationSettingList()) {
      if (!setting.description().file_only) all.emplace_back(setting);
    }
    return all;
  }();
  return flags;
}

// Takes a setting's flag without its dashes, or its key, and gives its field.
absl::StatusOr<std::string> ReadSettingName(std::string_view name) {
  std::vector<std::string> known;
  for (const SettingFlag& flag : SettingFlags()) {
    known.push_back(flag.description().flag.substr(2));
    if (name == known.back() || name == flag.description().key) return flag.description().field;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("there is no setting ", wire::Quoted(name), wire::DidYouMean(name, known)));
}

constexpr Option<std::string> kUnset{"--unset SETTING", ReadSettingName,
                                     "Put a setting back to its default, as in --unset endpoint"};

}  // namespace

std::vector<Parameter> WithSettingFlags(std::vector<Parameter> own) {
  for (const SettingFlag& flag : SettingFlags()) own.push_back(flag.AsParameter());
  return own;
}

admin::ApplicationSettings SettingsFromFlags(const Arguments& arguments) {
  admin::ApplicationSettings settings;
  // The HTTP API's status shows `retry` for every application that this command has added.
  settings.mutable_retry();
  for (const SettingFlag& flag : SettingFlags()) flag.Apply(arguments, settings);
  return settings;
}

std::vector<Parameter> WithUpdateFlags(std::vector<Parameter> own) {
  own.push_back(Repeated(kUnset));
  return WithSettingFlags(std::move(own));
}

absl::StatusOr<admin::ApplicationUpdate> UpdateFromFlags(const Arguments& arguments) {
  admin::ApplicationUpdate update;
  *update.mutable_settings() = SettingsFromFlags(arguments);
  const std::vector<std::string> unset = arguments.All(kUnset);
  for (const SettingFlag& flag : SettingFlags()) {
    const bool is_given = arguments.Has(flag.AsParameter());
    const bool is_unset = std::ranges::count(unset, flag.description().field) > 0;
    if (is_given && is_unset) return UsageError(flag.description().flag + " is both given and unset");
    if (is_given || is_unset) update.add_fields(flag.description().field);
  }
  if (update.fields().empty()) return UsageError("name a setting to change");
  return update;
}

}  // namespace waybill::cli
