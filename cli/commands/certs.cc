#include "cli/commands/commands.h"

namespace waybill::cli {

Command CertsCommand() { return {.name = "certs"}; }

}  // namespace waybill::cli
