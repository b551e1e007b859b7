// Results go to standard output, and all else to standard error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace waybill::cli {

// Writes a line of the result as it is. Whatever a user or a peer supplied must have passed Printable().
void Print(std::string_view line);

// Writes rows in aligned columns. It makes each cell printable, and shows an empty one as "-".
using Row = std::vector<std::string>;
void PrintTable(std::vector<Row> rows);

// OK if all that was printed so far has left this process.
absl::Status Flush();
// Whether Flush() is already known to fail.
bool OutputHasFailed();

// Tells the user something. It makes the text printable.
void Note(std::string_view text);

void Warn(const std::vector<std::string>& warnings);

}  // namespace waybill::cli
