#pragma once

#include <cstddef>

#include "absl/time/time.h"

namespace waybill::plain_grpc {

struct Limits {
  // Calls under way. One address cannot take them all, so that others go on while its receiver is offline.
  size_t calls = 10'000;
  size_t calls_to_one_address = 5'000;
  // Of requests that are not yet queued or answered, and of replies that are not yet written.
  size_t bytes = size_t{256} << 20;
  size_t health_streams = 4096;
  size_t reflection_streams = 256;
  // How long a caller may take to send its request, and then to close its side of the stream.
  absl::Duration request_time = absl::Seconds(60);
  absl::Duration closing_time = absl::Seconds(5);
};

}  // namespace waybill::plain_grpc
