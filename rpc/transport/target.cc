#include "rpc/transport/target.h"

#include <algorithm>
#include <vector>

#include "rpc/wire/names.h"

namespace waybill::transport {

Target TargetOfAttempt(const std::string& addresses, size_t attempt,
                       std::chrono::milliseconds heartbeat_timeout) {
  // A peer that knows of a standby gives up sooner on a broker that does not answer.
  constexpr std::chrono::milliseconds kStandbyConnectTimeout{1500};
  constexpr std::chrono::milliseconds kStandbyHeartbeatTimeout{4000};
  const std::vector<std::string> all = wire::SplitAddresses(addresses);
  if (all.size() == 1) return {.address = all[0], .heartbeat_timeout = heartbeat_timeout};
  return {.address = all[attempt % all.size()],
          .connect_timeout = kStandbyConnectTimeout,
          .heartbeat_timeout = std::min(heartbeat_timeout, kStandbyHeartbeatTimeout)};
}

}  // namespace waybill::transport
