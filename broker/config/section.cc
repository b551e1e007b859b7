#include "broker/config/section.h"

#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "rpc/wire/names.h"
#include "rpc/wire/units.h"

namespace waybill::config {
namespace {

using wire::Absl;
using enum TomlValue::Type;

constexpr size_t kMaxProblemsShown = 10;
constexpr size_t kMaxSuggestions = 1000;
// In the order of TomlValue::Type.
constexpr std::array kTypeNames{"a string",       "a whole number", "a boolean", "a fraction",
                                "a date or time", "a list",         "a table"};

std::string Suggest(std::string_view word, const std::vector<std::string>& known) {
  const std::string nearest = wire::DidYouMean(word, known);
  return nearest.empty() ? absl::StrCat("; use one of: ", absl::StrJoin(known, ", ")) : nearest;
}

std::string FormatSize(uint64_t bytes) {
  for (const auto& [shift, unit] : {std::pair(20, "MiB"), std::pair(10, "KiB")}) {
    if (bytes % (uint64_t{1} << shift) == 0) return absl::StrCat(bytes >> shift, unit);
  }
  return absl::StrCat(bytes, "B");
}

}  // namespace

absl::Status Section::ReadFile(const TomlValue& top, std::string_view file_name, Reader read,
                               const SecretLocator& locate) {
  Problems problems;
  Section(top, "", problems, locate).Read(read);
  std::vector<std::string> lines;
  for (const auto& [line, problem] : problems) {
    if (lines.size() == kMaxProblemsShown) {
      lines.push_back(absl::StrCat("and ", problems.size() - kMaxProblemsShown, " more"));
      break;
    }
    lines.push_back(absl::StrCat(Absl(file_name), ":", line, ": ", problem));
  }
  return lines.empty() ? absl::OkStatus() : absl::InvalidArgumentError(absl::StrJoin(lines, "\n"));
}

std::optional<std::string> Section::Text(std::string_view key, Checker check) {
  const TomlValue* value = Find(key, kString, "a string");
  if (value == nullptr || !Accept(*value, key, check(value->text))) return std::nullopt;
  return value->text;
}

std::optional<std::vector<std::string>> Section::Texts(std::string_view key, Checker check) {
  const TomlValue* value = Find(key);
  if (value == nullptr) return std::nullopt;
  const std::span<const TomlValue> items =
      value->type == kList ? std::span(value->items) : std::span(value, 1);
  if (items.empty()) Refuse(key, "the list is empty");
  std::vector<std::string> texts;
  for (const TomlValue& item : items) {
    if (Expect(item, key, kString, "a string") && Accept(item, key, check(item.text)))
      texts.push_back(item.text);
  }
  if (texts.empty() || texts.size() < items.size()) return std::nullopt;
  return texts;
}

std::vector<std::string> Section::List(std::string_view key, Checker check) {
  const TomlValue* value = Find(key);
  if (value != nullptr && value->type == kList && value->items.empty()) return {};
  return Texts(key, check).value_or(std::vector<std::string>());
}

std::string Section::UniqueName(Checker check, std::set<std::string>& taken) {
  Require("name");
  const std::optional<std::string> name = Text("name", check);
  if (name && !taken.insert(*name).second) Refuse("name", wire::Quoted(*name) + " is declared twice");
  return name.value_or("");
}

std::optional<std::string> Section::Word(std::string_view key, const std::vector<std::string>& words) {
  const TomlValue* value = Find(key, kString, "a string");
  if (value == nullptr) return std::nullopt;
  std::string word = absl::AsciiStrToLower(absl::StripAsciiWhitespace(value->text));
  if (std::ranges::find(words, word) != words.end()) return word;
  Refuse(key, absl::StrCat("unknown value ", wire::Quoted(value->text), Suggest(word, words)));
  return std::nullopt;
}

std::optional<bool> Section::Flag(std::string_view key) {
  const TomlValue* value = Find(key, kBoolean, "true or false");
  if (value == nullptr) return std::nullopt;
  return value->number != 0;
}

std::optional<int64_t> Section::Integer(std::string_view key, int64_t min, int64_t max) {
  const TomlValue* value = Find(key, kInteger, "a whole number");
  if (value == nullptr) return std::nullopt;
  if (value->number >= min && value->number <= max) return value->number;
  Refuse(key, value->number < min ? absl::StrCat("must be at least ", min)
                                  : absl::StrCat("must be at most ", max));
  return std::nullopt;
}

std::optional<double> Section::Share(std::string_view key) {
  const TomlValue* value = Find(key);
  if (value == nullptr) return std::nullopt;
  if (value->type != kInteger && !Expect(*value, key, kFraction, "a number from 0 to 1")) return std::nullopt;
  const double share = value->type == kInteger ? static_cast<double>(value->number) : value->fraction;
  if (share >= 0 && share <= 1) return share;
  Refuse(key, "must be from 0 to 1");
  return std::nullopt;
}

std::optional<uint64_t> Section::Size(std::string_view key, uint64_t min, uint64_t max) {
  const std::optional<std::string> text = Quantity(key, R"(a size such as "64MiB")");
  if (!text) return std::nullopt;
  const absl::StatusOr<uint64_t> size = wire::ParseSize(*text);
  if (!Accept(*Find(key), key, size.status())) return std::nullopt;
  if (*size >= min && *size <= max) return *size;
  Refuse(key, *size < min ? "must be at least " + FormatSize(min) : "must be at most " + FormatSize(max));
  return std::nullopt;
}

std::optional<absl::Duration> Section::Duration(std::string_view key, absl::Duration min) {
  const std::optional<std::string> text = Quantity(key, R"(a duration such as "30s")");
  if (!text) return std::nullopt;
  const absl::StatusOr<absl::Duration> duration = wire::ParseDuration(*text);
  if (!Accept(*Find(key), key, duration.status())) return std::nullopt;
  if (*duration >= min) return *duration;
  Refuse(key, "must be at least " + absl::FormatDuration(min));
  return std::nullopt;
}

void Section::Table(std::string_view key, Reader read) {
  const TomlValue* table = Find(key, kTable, absl::StrCat("a table, written [", PathOf(key), "]"));
  if (table != nullptr) Section(*table, PathOf(key), problems_, locate_).Read(read);
}

void Section::Tables(std::string_view key, Reader read) {
  const std::string expected = absl::StrCat("tables, each written [[", PathOf(key), "]]");
  const TomlValue* list = Find(key, kList, expected);
  if (list == nullptr) return;
  for (const TomlValue& table : list->items) {
    if (Expect(table, key, kTable, expected)) Section(table, PathOf(key), problems_, locate_).Read(read);
  }
}

bool Section::HasText(std::string_view key) {
  const TomlValue* value = Find(key);
  return value != nullptr && value->type == kString;
}

std::vector<std::string> Section::Keys() const {
  std::vector<std::string> keys;
  keys.reserve(table_.items.size());
  for (const TomlValue& value : table_.items) keys.push_back(value.key);
  return keys;
}

void Section::Require(std::string_view key) {
  if (Find(key) == nullptr) problems_.emplace(table_.line, PathOf(key) + " is missing");
}

void Section::Refuse(std::string_view key, std::string_view problem) {
  problems_.emplace(Find(key)->line, absl::StrCat(PathOf(key), ": ", Absl(problem)));
}

void Section::CheckWhole(const absl::Status& status) {
  if (!status.ok() && !has_problems()) problems_.emplace(table_.line, std::string(status.message()));
}

void Section::Read(Reader read) {
  read(*this);
  for (const TomlValue& value : table_.items) {
    if (std::ranges::find(known_keys_, value.key) != known_keys_.end()) continue;
    // Suggestions are slow, and a file that is no configuration can have 400,000 unknown keys.
    const bool suggests = problems_.size() < kMaxSuggestions;
    problems_.emplace(value.line, absl::StrCat("unknown key ", wire::Quoted(value.key),
                                               path_.empty() ? " outside any table" : " in " + path_,
                                               suggests ? Suggest(value.key, known_keys_) : ""));
  }
}

const TomlValue* Section::Find(std::string_view key) {
  if (std::ranges::find(known_keys_, key) == known_keys_.end()) known_keys_.emplace_back(key);
  const auto found = std::ranges::find(table_.items, key, &TomlValue::key);
  return found == table_.items.end() ? nullptr : &*found;
}

const TomlValue* Section::Find(std::string_view key, TomlValue::Type type, std::string_view expected) {
  const TomlValue* value = Find(key);
  return value != nullptr && Expect(*value, key, type, expected) ? value : nullptr;
}

// A bare number goes to the unit's parser too, which takes it or says that the unit is missing.
std::optional<std::string> Section::Quantity(std::string_view key, std::string_view expected) {
  const TomlValue* value = Find(key);
  if (value == nullptr) return std::nullopt;
  if (value->type == kInteger) return absl::StrCat(value->number);
  if (!Expect(*value, key, kString, expected)) return std::nullopt;
  return value->text;
}

bool Section::Expect(const TomlValue& value, std::string_view key, TomlValue::Type type,
                     std::string_view expected) {
  if (value.type == type) return true;
  problems_.emplace(value.line, absl::StrCat(PathOf(key), ": expected ", Absl(expected), ", not ",
                                             kTypeNames[static_cast<size_t>(value.type)]));
  return false;
}

bool Section::Accept(const TomlValue& value, std::string_view key, const absl::Status& status) {
  if (!status.ok()) problems_.emplace(value.line, absl::StrCat(PathOf(key), ": ", status.message()));
  return status.ok();
}

std::string Section::PathOf(std::string_view key) const {
  return absl::StrCat(path_, path_.empty() ? "" : ".", Absl(key));
}

}  // namespace waybill::config
