// What plain gRPC and HTTP share to answer questions about the runs of workflows.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "broker/gateways/common/gateway.h"
#include "waybill/workflow.pb.h"

namespace waybill::gateway {

// The node that has the application's runs: the one in the address, else this one if it hosts the
// application, else the only one that does. Empty for a partitioned application on several nodes. The account
// must be allowed to call or look at the application.
absl::StatusOr<std::string> NodeOfRuns(Gateway& gateway, const core::Account& account,
                                       const Address& address);

// Whether the account is an operator who looks at another caller's run, when it goes by the name `source`.
bool MasksReply(const core::Account& account, const std::string& source, const wire::RunReport& run);

}  // namespace waybill::gateway
