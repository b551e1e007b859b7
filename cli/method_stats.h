// Shows the outcomes and times of each method.
#pragma once

#include <vector>

#include "view/json.h"
#include "waybill/admin.pb.h"

namespace waybill::cli {

std::vector<view::JsonObject> MethodsJson(const admin::NodeStatus& node);
void PrintMethods(const admin::NodeStatus& node);

}  // namespace waybill::cli
