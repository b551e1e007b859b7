#include "cli/commands/commands.h"

namespace waybill::cli {

Command ImportCommand() { return {.name = "import"}; }

}  // namespace waybill::cli
