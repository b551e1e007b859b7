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
  // The caller's clients, which share the calls in flight evenly.
  int64_t connections = 1;
  // The calls take this many keys in rotation. Zero means no keys.
  int64_t keys = 0;
  // Each call is done only once its result is back.
  bool results = false;
  // Each call has an idempotency key of its own.
  bool idempotent = false;
  // The queue is paused until it holds all calls, and only its draining is timed.
  bool backlog = false;
  bool inline_caller = false;
  bool inline_service = false;
  bool grpc_only = false;
};

struct Measurement {
  // From the first call, or from the start of draining, until the service has handled the last.
  std::chrono::duration<double> elapsed{};
  // From a call's start to its OK, or to its result.
  uint32_t p50_us = 0;
  uint32_t p99_us = 0;
};

// Calls the waybill.bench.Sink that `application` hosts. Fails unless it handles each call exactly once.
absl::StatusOr<Measurement> RunWorkload(const std::string& broker, const std::string& application,
                                        const Workload& workload);

}  // namespace waybill::cli
