#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "broker/config/secret.h"
#include "broker/config/toml_value.h"

namespace waybill::config {

// Reads one table of the file. A key that no getter has asked for is reported as unknown.
// A getter returns nothing if its key is absent or its value is wrong. It reports a wrong value.
class Section {
 public:
  using Reader = absl::FunctionRef<void(Section&)>;
  using Checker = absl::FunctionRef<absl::Status(std::string_view)>;

  // Reads the top table. The error has a line "FILE:LINE: problem" for each problem, in the file's order.
  static absl::Status ReadFile(const TomlValue& top, std::string_view file_name, Reader read,
                               const SecretLocator& locate = {});

  std::optional<std::string> Text(std::string_view key, Checker check);
  // One string, or a list of at least one.
  std::optional<std::vector<std::string>> Texts(std::string_view key, Checker check);
  // As Texts(), but returns an empty list for an absent key or an empty list.
  std::vector<std::string> List(std::string_view key, Checker check);
  // The required "name" of one of several [[tables]], which it adds to `taken`.
  std::string UniqueName(Checker check, std::set<std::string>& taken);
  // One of the lower-case `words`, written in any case.
  std::optional<std::string> Word(std::string_view key, const std::vector<std::string>& words);
  std::optional<bool> Flag(std::string_view key);
  std::optional<int64_t> Integer(std::string_view key, int64_t min,
                                 int64_t max = std::numeric_limits<int64_t>::max());
  // A number from 0 to 1.
  std::optional<double> Share(std::string_view key);
  std::optional<uint64_t> Size(std::string_view key, uint64_t min,
                               uint64_t max = std::numeric_limits<uint64_t>::max());
  std::optional<absl::Duration> Duration(std::string_view key, absl::Duration min);

  // Calls `read` for [key], if it is there, or for each [[key]].
  void Table(std::string_view key, Reader read);
  void Tables(std::string_view key, Reader read);

  bool Has(std::string_view key) { return Find(key) != nullptr; }
  bool HasText(std::string_view key);
  // For a table whose keys the user chooses.
  std::vector<std::string> Keys() const;
  // Whether a problem has been reported in this table, or in one within it.
  bool has_problems() const { return problems_.size() != earlier_problems_; }
  absl::StatusOr<SecretPlace> Locate(const std::string& secret_file) const {
    return locate_ ? locate_(secret_file) : SecretPlace::kHere;
  }
  void Require(std::string_view key);
  // Reports a problem with a key that the table has.
  void Refuse(std::string_view key, std::string_view problem);
  // Reports a problem with the table as a whole, unless it has_problems() already.
  void CheckWhole(const absl::Status& status);

 private:
  using Problems = std::multimap<uint32_t, std::string>;

  Section(const TomlValue& table, std::string path, Problems& problems, const SecretLocator& locate)
      : table_(table), path_(std::move(path)), problems_(problems), locate_(locate) {}

  void Read(Reader read);
  const TomlValue* Find(std::string_view key);
  const TomlValue* Find(std::string_view key, TomlValue::Type type, std::string_view expected);
  std::optional<std::string> Quantity(std::string_view key, std::string_view expected);
  bool Expect(const TomlValue& value, std::string_view key, TomlValue::Type type, std::string_view expected);
  bool Accept(const TomlValue& value, std::string_view key, const absl::Status& status);
  std::string PathOf(std::string_view key) const;

  const TomlValue& table_;
  // Such as "application.retry". Empty for the top table.
  const std::string path_;
  Problems& problems_;
  const SecretLocator& locate_;
  const size_t earlier_problems_ = problems_.size();
  std::vector<std::string> known_keys_;
};

}  // namespace waybill::config
