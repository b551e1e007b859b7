// What a status says of partitioned applications, as JSON and as a table.
#pragma once

#include <string>

#include "view/json.h"
#include "waybill/admin.pb.h"

namespace waybill::cli {

// Adds the member `partitioned` to the JSON of such an application.
void AddPartitioned(const admin::NodeStatus& node, const std::string& application, view::JsonObject& json);

// Whether one of the application's nodes has not answered.
bool HasPartialCounts(const admin::NodeStatus& node, const std::string& application);

// Names those nodes on standard error.
void NotePartialCounts(const admin::NodeStatus& node);

// A row for each node of each of them, after an empty line.
void PrintShares(const admin::NodeStatus& node);

}  // namespace waybill::cli
