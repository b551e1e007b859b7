#include "broker/metrics/metrics.h"

namespace waybill::metrics {

void Metrics::OnCommit(absl::Duration /*took*/) {}
std::string Metrics::Render(const admin::NodeStatus& /*status*/) const { return ""; }

}  // namespace waybill::metrics
