#pragma once

#include <string>

#include "absl/status/status.h"
#include "broker/core/application/instances.h"
#include "broker/core/application/retry_policy.h"
#include "broker/core/now.h"
#include "waybill/admin.pb.h"

// What an application's settings mean for one call.
namespace waybill::core {

absl::Status CheckSettings(const admin::ApplicationSettings& settings);

// The broker's settings come before the instance's, and within each a method's before the application's.
RetryPolicy RetryPolicyFor(const admin::ApplicationSettings& settings, const Instance& instance,
                           const std::string& method, const wire::RetryPolicy& of_step);

// Zero for none.
Millis TimeLimitFor(const admin::ApplicationSettings& settings, const std::string& method);

// UNIMPLEMENTED, with the nearest method that `instance` does have.
absl::Status NoSuchMethod(const std::string& application, const Instance& instance,
                          const std::string& method);

}  // namespace waybill::core
