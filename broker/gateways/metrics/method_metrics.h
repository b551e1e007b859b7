#pragma once

#include <vector>

#include "waybill/admin.pb.h"

namespace prometheus {
struct MetricFamily;
}  // namespace prometheus

namespace waybill::metrics {

// Adds the outcomes and times of each method.
void CollectMethods(const admin::NodeStatus& status, std::vector<prometheus::MetricFamily>& families);

}  // namespace waybill::metrics
