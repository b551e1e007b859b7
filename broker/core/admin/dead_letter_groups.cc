#include "broker/core/admin/dead_letter_groups.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "broker/core/common/digest.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "rpc/wire/utf8.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxPatternBytes = 200;
constexpr std::array<std::string_view, 6> kWordsBeforeCodes{"http",  "code",     "status",
                                                            "errno", "sqlstate", "answered"};

bool IsInWord(char byte) {
  return absl::ascii_isalnum(byte) || !absl::ascii_isascii(byte) ||
         std::string_view("_-+.@").find(byte) != std::string_view::npos;
}

// The size of the word at the start of `text`, without the full stop after it.
size_t WordSize(std::string_view text) {
  auto size = static_cast<size_t>(std::ranges::find_if_not(text, IsInWord) - text.begin());
  while (size > 0 && text[size - 1] == '.') --size;
  return size;
}

// The size of the quoted value at the start of `text`, with its quotes, or zero.
size_t QuotedSize(std::string_view text) {
  if (text[0] != '"' && text[0] != '\'') return 0;
  const size_t end = text.find(text[0], 1);
  return end == std::string_view::npos ? 0 : end + 1;
}

bool IsVariable(std::string_view word, std::string_view previous) {
  const auto is_previous = [&](std::string_view name) {
    return absl::EqualsIgnoreCase(wire::Absl(name), wire::Absl(previous));
  };
  return word.find_first_of("0123456789@") != std::string_view::npos &&
         std::ranges::none_of(kWordsBeforeCodes, is_previous);
}

}  // namespace

std::string LastErrorText(const records::QueuedMessage& letter) {
  if (!letter.state.has_last_error()) return "";
  const wire::Status& error = letter.state.last_error();
  return absl::StrCat(absl::StatusCodeToString(wire::Decode(error).code()), ": ", error.message());
}

std::string ErrorPattern(const records::QueuedMessage& letter) {
  const std::string text = LastErrorText(letter);
  std::string pattern;
  std::string_view previous;
  // An apostrophe right after a word opens no quote.
  bool follows_word = false;
  for (std::string_view rest = text; !rest.empty() && pattern.size() <= kMaxPatternBytes;) {
    const size_t word = WordSize(rest);
    const size_t quoted = follows_word ? 0 : QuotedSize(rest);
    if (word > 0) {
      pattern += IsVariable(rest.substr(0, word), previous) ? "*" : rest.substr(0, word);
      previous = rest.substr(0, word);
    } else {
      pattern += quoted > 0 ? std::string{rest[0], '*', rest[0]} : std::string(1, rest[0]);
    }
    follows_word = word > 0;
    rest.remove_prefix(std::max<size_t>({word, quoted, 1}));
  }
  return wire::ValidUtf8(wire::TruncateUtf8(pattern, kMaxPatternBytes));
}

std::string GroupIdOf(const records::FoundMessage& letter) {
  const records::QueuedMessage& message = letter.message;
  const uint64_t digest = Digest({letter.queue(), " ", message.envelope().method(), " ",
                                  absl::StrCat(message.state.reason()), " ", ErrorPattern(message)});
  return absl::StrCat(absl::Hex(digest, absl::kZeroPad16));
}

void GroupCounter::Add(const records::FoundMessage& letter) {
  const storage::StoredMessage& state = letter.message.state;
  const auto [entry, is_new] = groups_.try_emplace(GroupIdOf(letter));
  if (is_new) entry->second = response_.add_groups();
  admin::DeadLetterGroup& group = *entry->second;
  if (is_new) {
    group.set_id(entry->first);
    group.set_application(std::string(letter.queue()));
    group.set_method(letter.message.envelope().method());
    group.set_reason(state.reason());
    group.set_error(ErrorPattern(letter.message));
    group.set_first_at_ms(state.ended_at_ms());
    *group.mutable_example() = letter.message.envelope().id();
    if (state.has_last_error()) {
      group.mutable_example_error()->set_code(state.last_error().code());
      group.mutable_example_error()->set_message(state.last_error().message());
    }
  }
  group.set_count(group.count() + 1);
  group.set_first_at_ms(std::min(group.first_at_ms(), state.ended_at_ms()));
  group.set_last_at_ms(std::max(group.last_at_ms(), state.ended_at_ms()));
}

}  // namespace waybill::core
