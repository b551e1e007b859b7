#include "cli/commands/commands.h"

namespace waybill::cli {

Command RestoreCommand() { return {.name = "restore"}; }

}  // namespace waybill::cli
