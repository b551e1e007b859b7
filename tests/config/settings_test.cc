// The descriptions of the settings must agree with admin.proto and with the manual.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "absl/strings/ascii.h"
#include "broker/config/application_settings.h"
#include "broker/config/broker_table.h"
#include "broker/config/read_file.h"

namespace waybill::config {
namespace {

std::string SourceText(const std::string& path) {
  return ReadFileUpTo(WAYBILL_SOURCE_DIR "/" + path, core::kMiB).value();
}

// The text from a heading of the manual to the next one.
std::string ManualSection(const std::string& page, const std::string& heading) {
  const std::string text = SourceText("docs/" + page);
  const size_t start = text.find("# " + heading + "\n");
  return text.substr(start, text.find("\n##", start) - start);
}

// The paths of a message's settings: every field but its name, its list of methods and what `proto` gives.
std::set<std::string> SettingFields(const google::protobuf::Descriptor& type,
                                    const std::string& prefix = "") {
  std::set<std::string> paths;
  for (int i = 0; i < type.field_count(); ++i) {
    const std::string path = prefix + std::string(type.field(i)->name());
    if (path == "name" || path == "methods" || path == "schema") continue;
    // A table with keys of the user's choice, which endpoint_headers.h reads.
    if (path == "endpoint_options.headers") continue;
    if (const auto* nested = type.field(i)->message_type()) {
      paths.merge(SettingFields(*nested, path + "."));
    } else {
      paths.insert(path);
    }
  }
  return paths;
}

std::vector<std::string> DescribedFields(const std::vector<Setting>& settings) {
  std::vector<std::string> paths;
  paths.reserve(settings.size());
  for (const Setting& setting : settings) paths.push_back(setting.description().field);
  return paths;
}

TEST(SettingsTest, EveryFieldHasOneDescription) {
  EXPECT_THAT(DescribedFields(ApplicationSettingList()),
              testing::UnorderedElementsAreArray(SettingFields(*admin::ApplicationSettings::descriptor())));
  EXPECT_THAT(DescribedFields(MethodSettingList()),
              testing::UnorderedElementsAreArray(SettingFields(*admin::MethodSettings::descriptor())));
}

TEST(SettingsTest, EachRepeatedFieldIsAList) {
  for (const Setting& setting : ApplicationSettingList())
    EXPECT_EQ(setting.is_list(), setting.field().is_repeated()) << setting.description().field;
}

TEST(SettingsTest, EachChoiceIsTheNameOfItsValue) {
  for (const Setting& setting : ApplicationSettingList()) {
    const auto* values = setting.field().enum_type();
    std::vector<std::string> words;
    for (int number = 0; values != nullptr && number < values->value_count(); ++number)
      words.push_back(absl::AsciiStrToLower(values->FindValueByNumber(number)->name()));
    EXPECT_EQ(setting.description().choices, words) << setting.description().field;
  }
}

TEST(SettingsTest, TheManualHasEveryKeyOfAnApplication) {
  const std::string keys = ManualSection("configuration.md", "`[[application]]`");
  const std::string json = ManualSection("cli.md", "An application");
  for (const Setting& setting : ApplicationSettingList()) {
    const SettingDescription& description = setting.description();
    EXPECT_THAT(keys, testing::HasSubstr("`" + description.key + "`"));
    EXPECT_THAT(json,
                testing::HasSubstr("`" + description.json.substr(description.json.find('.') + 1) + "`"));
  }
}

TEST(SettingsTest, TheManualHasEveryKeyOfTheBroker) {
  const std::string keys = ManualSection("configuration.md", "`[broker]`");
  for (const std::string& key : BrokerKeyNames())
    EXPECT_THAT(keys, testing::ContainsRegex("\n\\| `" + key + "(_file)?`"));
}

}  // namespace
}  // namespace waybill::config
