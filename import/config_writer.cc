#include "import/config_writer.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "rpc/wire/names.h"

namespace waybill::dotnetmq {
namespace {

// Leaves room for a suffix.
constexpr size_t kMaxStemLength = 56;

bool IsValid(const std::string& name) { return wire::CheckName("", name).ok() && name != "this"; }

std::string StemOf(const std::string& name) {
  if (IsValid(name) && name.size() <= kMaxStemLength) return name;
  std::string stem;
  for (const char c : name) {
    if (absl::ascii_isalnum(c) || ((c == '-' || c == '.') && !stem.empty())) {
      stem += c;
    } else if (!stem.ends_with('_')) {
      stem += '_';
    }
  }
  return stem.substr(0, kMaxStemLength);
}

}  // namespace

void NameMap::Reserve(const std::vector<const Element*>& elements) {
  for (const Element* element : elements) reserved_.insert(element->Attribute("Name"));
}

std::string NameMap::Unique(const std::string& name) {
  if (IsValid(name) && taken_.insert(name).second) return name;
  const std::string stem = StemOf(name);
  std::string unique = stem;
  int& suffix = last_suffix_.try_emplace(stem, 1).first->second;
  while (!IsValid(unique) || reserved_.contains(unique) || !taken_.insert(unique).second)
    unique = absl::StrCat(stem, "-", ++suffix);
  return unique;
}

std::string NameMap::Declare(const std::string& name, const Element& element) {
  const auto [entry, is_new] = mapped_.try_emplace(name);
  if (!is_new) return entry->second;
  entry->second = Unique(name);
  mapped_by_lower_case_.try_emplace(absl::AsciiStrToLower(name), entry->second);
  if (entry->second != name) {
    warnings_.push_back(
        element.WithLocation(absl::StrCat("the ", kind_, " ", wire::Quoted(name), " is now \"", entry->second,
                                          "\", since Waybill does not allow its name")));
  }
  return entry->second;
}

std::string NameMap::Find(const std::string& name) const {
  if (const auto exact = mapped_.find(name); exact != mapped_.end()) return exact->second;
  const auto near = mapped_by_lower_case_.find(absl::AsciiStrToLower(name));
  return near == mapped_by_lower_case_.end() ? "" : near->second;
}

void ConfigWriter::Table(const char* header) {
  absl::StrAppend(&toml, toml.empty() ? "" : "\n", header, "\n");
}

void ConfigWriter::Set(const char* key, const std::string& value) {
  absl::StrAppend(&toml, key, " = ", value, "\n");
}

std::string TomlString(const std::string& text) {
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

std::string TomlStrings(const std::vector<std::string>& texts) {
  const auto append = [](std::string* out, const std::string& text) { out->append(TomlString(text)); };
  return absl::StrCat("[", absl::StrJoin(texts, ", ", append), "]");
}

}  // namespace waybill::dotnetmq
