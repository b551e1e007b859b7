// Anyone's bytes as text that cannot steer a terminal.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace waybill::view {

// One character of UTF-8, or one byte that is part of none.
struct Character {
  std::string_view bytes;
  std::optional<uint32_t> code;
};

// Takes the first character off a text that is not empty.
Character TakeCharacter(std::string_view& text);

// Control characters, and the invisible ones that break lines or reverse the direction of writing.
bool IsControl(uint32_t code);

bool IsUtf8(std::string_view bytes);

// One line, with control characters and stray bytes as \n, \x1b and so on. Past `most` characters it is
// cut and ends in "...".
std::string Printable(std::string_view bytes, size_t most = SIZE_MAX);

// "1 message", "2 messages".
std::string Counted(uint64_t count, std::string_view noun);

// "512 B", "1.5 MiB".
std::string SizeText(uint64_t bytes);

// RFC 3339 in UTC, with milliseconds.
std::string TimeText(int64_t unix_ms);

// "1m30s".
std::string DurationText(int64_t ms);

}  // namespace waybill::view
