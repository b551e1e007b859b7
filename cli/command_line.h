#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "cli/command.h"

namespace waybill::cli {

// Runs the command that the arguments name, or answers --help or --version.
absl::Status RunCommandLine(const Command& program, std::string_view version, int argc, char** argv);

}  // namespace waybill::cli
