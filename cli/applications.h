// An application's status and settings, for programs and for people.
#pragma once

#include "view/json.h"
#include "waybill/admin.pb.h"

namespace waybill::cli {

view::JsonObject ApplicationJson(const admin::ApplicationStatus& application);

// Each prints a table with a row for every application of the node.
void PrintQueues(const admin::NodeStatus& node);
void PrintSettings(const admin::NodeStatus& node);

}  // namespace waybill::cli
