#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/command.h"

namespace waybill::cli {

// The commands or flags that the last of `words` could become. Returns none where a value is expected, so
// that the shell offers its file names.
std::vector<std::string> Completions(const Command& program, std::span<const std::string> words);

}  // namespace waybill::cli
