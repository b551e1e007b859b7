#include "rpc/wire/topics.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "rpc/wire/names.h"

namespace waybill::wire {
namespace {

constexpr size_t kMaxWords = 16;
constexpr size_t kMaxLength = 255;

std::vector<absl::string_view> Words(std::string_view text) { return absl::StrSplit(Absl(text), '.'); }

bool IsWord(absl::string_view word) {
  return !word.empty() &&
         std::ranges::all_of(word, [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; });
}

bool IsWellFormed(std::string_view text, bool wildcards) {
  if (text.size() > kMaxLength) return false;
  std::vector<absl::string_view> words = Words(text);
  if (words.size() > kMaxWords) return false;
  if (wildcards && words.back() == "#") words.pop_back();
  return std::ranges::all_of(
      words, [&](absl::string_view word) { return IsWord(word) || (wildcards && word == "*"); });
}

}  // namespace

absl::Status CheckTopic(std::string_view topic) {
  if (IsWellFormed(topic, /*wildcards=*/false)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "bad topic ", Quoted(topic), ": use 1 to ", kMaxWords,
      " words of letters, digits, '_' and '-', joined by '.', in at most ", kMaxLength, " characters"));
}

absl::Status CheckTopicPattern(std::string_view pattern) {
  if (IsWellFormed(pattern, /*wildcards=*/true)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("bad topic pattern ", Quoted(pattern),
                   ": write a topic, with '*' for any one word or a final '#' for the rest"));
}

bool TopicMatches(std::string_view pattern, std::string_view topic) {
  const std::vector<absl::string_view> wanted = Words(pattern);
  const std::vector<absl::string_view> words = Words(topic);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] == "#") return true;
    if (i == words.size() || (wanted[i] != "*" && wanted[i] != words[i])) return false;
  }
  return wanted.size() == words.size();
}

bool TopicPatternCovers(std::string_view wide, std::string_view narrow) {
  const bool reaches_as_far = wide.ends_with('#') && Words(wide).size() <= Words(narrow).size();
  return TopicMatches(wide, narrow) && (reaches_as_far || !narrow.ends_with('#'));
}

}  // namespace waybill::wire
