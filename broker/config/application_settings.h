// The settings of applications, their methods and their endpoints.
//
// application_settings.json describes each setting once. The configuration file, the flags of `app add`, the
// text and JSON of `app list`, and the console all follow that description. To add a setting:
//
// 1. Add its field to ApplicationSettings or EndpointOptions in admin.proto. If MethodSettings has a field of
//    the same name, a method can override it.
// 2. Add an entry to application_settings.json, with the members that SettingDescription lists. Only
//    "field", "type", "label" and "help" are required.
// 3. Document its key in docs/configuration.md, and its JSON name in docs/cli.md.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "waybill/admin.pb.h"

namespace waybill::config {

// The value of "attempts" that stands for "unlimited".
inline constexpr int64_t kUnlimitedAttempts = -1;

// One entry of application_settings.json.
struct SettingDescription {
  // The field's path in ApplicationSettings, such as "retry.first_ms".
  std::string field;
  // The name of a ValueType.
  std::string type;
  // Whether the field is repeated. Only a type of text can be.
  bool list = false;
  // For the type "choice": the words for the enum's values 0, 1 and so on.
  std::vector<std::string> choices;
  // For a number: the least value that the file may give, in the field's unit.
  int64_t min = 0;
  // Its name in the console.
  std::string label;
  // One sentence without a full stop, for --help and the console.
  std::string help;
  // "default" in the entry. It says what holds while the field is zero or empty, and changes nothing.
  std::string default_text;
  // The heading above it in the console's form, and whether the form shows it before "More settings".
  std::string group;
  bool common = false;
  // It has no flag and is not in the console's form.
  bool file_only = false;

  // Its key in [[application]]. Default: `field`.
  std::string key;
  // Its flag. Default: the key with dashes, such as "--retry-first".
  std::string flag;
  // Its path in the JSON of `app list`. Default: `field`.
  std::string json;
  // The table of `app list` in which it has a column: "main" or "access". "status" means that the list shows
  // its effect instead. Default: it gets a row in the last table while it is set.
  std::string table;
  // That column's heading. Default: the key in capitals, such as "RETRY-FIRST".
  std::string column;
};

// How a setting's values are written and checked.
struct ValueType {
  enum class Kind : uint8_t { kBoolean, kCount, kAttempts, kDuration, kSize, kChoice, kText, kPath };

  std::string_view name;
  Kind kind;
  // Stands for the value in --help.
  std::string_view placeholder{};
  // For a text or a path.
  absl::Status (*check)(std::string_view) = nullptr;
};

// A number is in the field's unit, and a choice is its word.
using SettingValue = std::variant<bool, int64_t, std::string, std::vector<std::string>>;

// A setting, bound to its field in one type of message.
class Setting {
 public:
  using FieldPath = std::vector<const google::protobuf::FieldDescriptor*>;

  Setting(SettingDescription description, const ValueType& type, FieldPath path)
      : description_(std::move(description)), type_(&type), path_(std::move(path)) {}

  const SettingDescription& description() const { return description_; }
  const ValueType& type() const { return *type_; }
  const google::protobuf::FieldDescriptor& field() const { return *path_.back(); }
  bool is_list() const { return description_.list; }
  // The largest number that the field can hold.
  int64_t max() const;

  // Whether the field is other than zero or empty.
  bool IsSet(const google::protobuf::Message& settings) const;
  SettingValue Get(const google::protobuf::Message& settings) const;
  // `value` must be of the alternative that Get() returns, or one string to append to a list.
  void Set(const SettingValue& value, google::protobuf::Message& settings) const;

 private:
  // The message within `settings` that has the field.
  const google::protobuf::Message& Parent(const google::protobuf::Message& settings) const;
  google::protobuf::Message& MutableParent(google::protobuf::Message& settings) const;

  SettingDescription description_;
  const ValueType* type_;
  FieldPath path_;
};

// The settings of an admin::ApplicationSettings and of an admin::MethodSettings, in the order of the entries.
const std::vector<Setting>& ApplicationSettingList();
const std::vector<Setting>& MethodSettingList();

// A duration as the value of a setting. Zero means "not set", so a fraction of a millisecond rounds up.
int64_t ToSettingMilliseconds(absl::Duration duration);

}  // namespace waybill::config
