#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "waybill/call_options.h"

namespace waybill::cli {

struct Workload {
  Delivery delivery = Delivery::kPersistent;
  int64_t calls = 0;
  int64_t in_flight = 0;
  size_t size = 0;
};

struct Measurement {
  // From the first call until the service has handled the last.
  std::chrono::duration<double> elapsed{};
  // From a call's start to its OK.
  uint32_t p50_us = 0;
  uint32_t p99_us = 0;
};

// Calls the waybill.bench.Sink that `application` hosts. Fails unless it handles each call exactly once.
absl::StatusOr<Measurement> RunWorkload(const std::string& broker, const std::string& application,
                                        const Workload& workload);

}  // namespace waybill::cli
