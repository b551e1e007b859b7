// How `waybill workflow` prints runs.
#pragma once

#include <string>

#include "cli/output.h"
#include "waybill/admin.h"

namespace waybill::cli {

Row RunHeadings();
Row RunRow(const wire::RunReport& run);

// Prints the run, its journal, and why it does not go on. `node` is the one that has the run.
void PrintRun(const Admin& admin, const wire::ExportedRun& journal, const std::string& node, bool json);

}  // namespace waybill::cli
