#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "broker/config/config.h"
#include "broker/core/now.h"

namespace waybill::cli {

// A running broker with its gateways and endpoints. Destroying it stops them, the broker last.
class Serving {
 public:
  // Without a `clock` it reads the machine's.
  static absl::StatusOr<std::unique_ptr<Serving>> Start(const config::Config& config,
                                                        std::function<core::Now()> clock = {});
  virtual ~Serving() = default;

  // After an error, the old settings stay.
  virtual absl::Status Reload(const config::Config& wanted) = 0;
};

// "node hub keeps its messages in ...".
std::string Describe(const config::Config& config);

}  // namespace waybill::cli
