// Formats values for people, and escapes untrusted bytes so that they cannot control a terminal.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace waybill::view {

// One character of UTF-8, or one invalid byte, which has no code.
struct Character {
  std::string_view bytes;
  std::optional<uint32_t> code;
};

// Takes the first character off a text that is not empty.
Character TakeCharacter(std::string_view& text);

// True for control characters, and for invisible ones that break lines or change the direction of writing.
bool IsControl(uint32_t code);

bool IsUtf8(std::string_view bytes);

// Escapes control characters and invalid bytes as \n, \x1b and so on. Text longer than `max_length`
// characters is cut and ends in "...".
std::string Printable(std::string_view bytes, size_t max_length = SIZE_MAX);

// Ends an error about an unknown name: suggests the nearest known name, or else lists all of them.
std::string NameHint(std::string_view name, const std::vector<std::string>& known);

// "1 message", "2 messages".
std::string Counted(uint64_t count, std::string_view noun);

// "512 B", "1.5 MiB".
std::string SizeText(uint64_t bytes);

// RFC 3339 in UTC, with milliseconds.
std::string TimeText(int64_t unix_ms);

// "1m30s".
std::string DurationText(int64_t ms);

}  // namespace waybill::view
