#pragma once

namespace waybill::wire {

// The `error` of an admin.PartitionedStatus.Share whose node has answered, but lacks the setting.
inline constexpr const char* kNotPartitionedThere = "its file does not have the application as partitioned";

}  // namespace waybill::wire
