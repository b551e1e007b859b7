#include "cli/commands/commands.h"

namespace waybill::cli {

Command ConnectorCommand() { return {.name = "connector"}; }

}  // namespace waybill::cli
