#pragma once

#include "cli/command.h"

// Each is defined in the file of its name.
namespace waybill::cli {

Command AppCommand();
Command BackupCommand();
Command BenchCommand();
Command BenchServiceCommand();
Command BrokerCommand();
Command CallCommand();
Command CancelCommand();
Command CertsCommand();
Command ConnectorCommand();
Command DeadCommand();
Command FindCommand();
Command GenCommand();
Command ImportCommand();
Command NewCommand();
Command NodeCommand();
Command PublishCommand();
Command QueueCommand();
Command ReceiveCommand();
Command RestoreCommand();
Command ResultCommand();
Command RouteCommand();
Command SendCommand();
Command StateCommand();
Command StatusCommand();
Command TraceCommand();

}  // namespace waybill::cli
