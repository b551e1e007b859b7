#pragma once

#include "cli/command.h"

// Each is defined in the file of its name.
namespace waybill::cli {

Command AppCommand();
Command BenchCommand();
Command BenchServiceCommand();
Command BrokerCommand();
Command CallCommand();
Command CancelCommand();
Command DeadCommand();
Command FindCommand();
Command GenCommand();
Command NewCommand();
Command NodeCommand();
Command PublishCommand();
Command QueueCommand();
Command ReceiveCommand();
Command ResultCommand();
Command RouteCommand();
Command SendCommand();
Command StateCommand();
Command StatusCommand();
Command TraceCommand();

}  // namespace waybill::cli
