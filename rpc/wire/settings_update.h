#pragma once

#include "absl/status/status.h"
#include "waybill/admin.pb.h"

namespace waybill::wire {

// Whether the update names any field, and only fields that exist.
absl::Status CheckUpdate(const admin::ApplicationUpdate& update);
// `update` must have passed that check.
admin::ApplicationSettings Updated(admin::ApplicationSettings settings,
                                   const admin::ApplicationUpdate& update);

}  // namespace waybill::wire
