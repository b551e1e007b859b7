// Standard input, whole or by lines.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace waybill::cli {

bool InputIsTerminal();

// All of it, byte for byte.
absl::StatusOr<std::string> ReadAllInput();

// Drops the byte-order mark of UTF-8. Refuses a text that has the mark of UTF-16.
absl::Status DropByteOrderMark(std::string& text);

// Reads lines as they come, and never waits for the rest of one unless told to.
// A line ends with LF, CRLF or CR. Blank lines are counted and skipped.
class LineReader {
 public:
  struct Line {
    // Counts from 1.
    int64_t number = 0;
    std::string text;
  };

  // Reads once, if anything comes within `wait`, and says whether it did.
  absl::StatusOr<bool> Fill(std::chrono::milliseconds wait);
  // The next whole line of what has been read.
  std::optional<Line> Take();
  // Whether Fill() has met the end of the input.
  bool ended() const { return ended_; }

 private:
  // Moves unread bytes to `line_`, and says whether they completed it.
  bool CompleteLine();

  std::string chunk_;
  std::string_view unread_;
  std::string line_;
  int64_t lines_ = 0;
  bool started_ = false;
  bool after_cr_ = false;
  bool ended_ = false;
};

}  // namespace waybill::cli
