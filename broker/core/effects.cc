#include "broker/core/effects.h"

#include "rpc/wire/status.h"

namespace waybill::core {

void Effects::Disconnect(ConnectionId connection, const absl::Status& why) {
  *immediate.To(connection).mutable_goodbye()->mutable_error() = wire::Encode(why, wire::MAY_HAVE_RUN);
}

void Effects::AfterReads(std::weak_ptr<void> owner, std::function<void()> then) {
  ReadThen(
      std::move(owner), [](records::MessageReader& /*reader*/) { return true; },
      [then = std::move(then)](bool /*nothing*/) { then(); });
}

}  // namespace waybill::core
