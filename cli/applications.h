// An application's status and settings, as JSON and as tables.
#pragma once

#include <vector>

#include "view/json.h"
#include "waybill/admin.pb.h"

namespace waybill::cli {

std::vector<view::JsonObject> ApplicationsJson(const admin::NodeStatus& node);

// Each prints a table with a row for every application of the node, and then tables for what only some have.
void PrintQueues(const admin::NodeStatus& node);
void PrintSettings(const admin::NodeStatus& node);

}  // namespace waybill::cli
