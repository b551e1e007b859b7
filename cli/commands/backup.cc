#include "cli/commands/commands.h"

namespace waybill::cli {

Command BackupCommand() { return {.name = "backup"}; }

}  // namespace waybill::cli
