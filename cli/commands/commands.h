#pragma once

#include "cli/command.h"

// Each command has the file of its name, and a namespace for its flags and helpers.
namespace waybill::cli {

// clang-format off
namespace app_command { Command Definition(); }
namespace backup_command { Command Definition(); }
namespace bench_command { Command Definition(); }
namespace bench_service_command { Command Definition(); }
namespace broker_command { Command Definition(); }
namespace call_command { Command Definition(); }
namespace cancel_command { Command Definition(); }
namespace certs_command { Command Definition(); }
namespace cluster_command { Command Definition(); }
namespace connector_command { Command Definition(); }
namespace dead_command { Command Definition(); }
namespace find_command { Command Definition(); }
namespace gen_command { Command Definition(); }
namespace import_command { Command Definition(); }
namespace new_command { Command Definition(); }
namespace node_command { Command Definition(); }
namespace publish_command { Command Definition(); }
namespace partition_command { Command Definition(); }
namespace queue_command { Command Definition(); }
namespace receive_command { Command Definition(); }
namespace repair_command { Command Definition(); }
namespace restore_command { Command Definition(); }
namespace result_command { Command Definition(); }
namespace route_command { Command Definition(); }
namespace saga_command { Command Definition(); }
namespace schedule_command { Command Definition(); }
namespace schema_command { Command Definition(); }
namespace send_command { Command Definition(); }
namespace state_command { Command Definition(); }
namespace status_command { Command Definition(); }
namespace stream_command { Command Definition(); }
namespace trace_command { Command Definition(); }
namespace watch_command { Command Definition(); }
namespace workflow_command { Command Definition(); }
// clang-format on

}  // namespace waybill::cli
