// Adds up what several nodes say of one application.
#pragma once

#include <string>

#include "waybill/admin.pb.h"

namespace waybill::core {

// Adds the numbers, and keeps the age of the older message.
void AddCounts(const admin::ApplicationStatus& part, admin::ApplicationStatus& total);

// The numbers alone, and whether it is paused.
admin::ApplicationStatus CountsOf(const admin::ApplicationStatus& application);

// Adds all but the settings and the subscriptions, and leaves `part` with only its counts.
void MoveIntoTotal(const std::string& node, admin::ApplicationStatus& part, admin::ApplicationStatus& total);

}  // namespace waybill::core
