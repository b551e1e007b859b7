#include "cli/output.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "absl/strings/str_replace.h"
#include "view/text.h"

namespace waybill::cli {
namespace {

constexpr size_t kColumnGap = 2;

size_t WidthOf(std::string_view text) {
  size_t width = 0;
  for (; !text.empty(); view::TakeCharacter(text)) ++width;
  return width;
}

// A stream remembers a failure, and Flush() reports it.
void WriteLine(std::string_view line, FILE* stream) {
  std::fwrite(line.data(), 1, line.size(), stream);
  std::fputc('\n', stream);
}

}  // namespace

void Print(std::string_view line) { WriteLine(line, stdout); }

void PrintTable(std::vector<Row> rows) {
  std::vector<size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = row[column].empty() ? "-" : view::Printable(row[column]);
      widths[column] = std::max(widths[column], WidthOf(row[column]));
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      line += row[column];
      if (column + 1 < row.size()) line.append(widths[column] + kColumnGap - WidthOf(row[column]), ' ');
    }
    Print(line);
  }
}

absl::Status Flush() {
  if (std::fflush(stdout) != 0) return absl::ErrnoToStatus(errno, "cannot write to standard output");
  return std::ferror(stdout) == 0 ? absl::OkStatus() : absl::DataLossError("cannot write to standard output");
}

bool OutputHasFailed() { return std::ferror(stdout) != 0; }

void Note(std::string_view text) {
  // Where both streams go to one place, a note must follow the results that came before it.
  std::fflush(stdout);
  WriteLine("waybill: " + view::Printable(text), stderr);
}

void Warn(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    // The generator words its own as a compiler does.
    Note("warning: " + absl::StrReplaceAll(warning, {{": warning: ", ": "}}));
  }
}

}  // namespace waybill::cli
