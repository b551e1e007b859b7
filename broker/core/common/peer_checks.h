#pragma once

#include <string>

#include "absl/status/status.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "waybill/address.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Checks the names in a message from another node, which become parts of keys here.
inline absl::Status CheckPeerMessage(const wire::Message& message) {
  absl::Status status = Address(message.destination()).Check();
  status.Update(wire::CheckName("node", message.id().node()));
  status.Update(wire::CheckName("application", message.source()));
  status.Update(wire::CheckMessage(message, message.rule(), UINT64_MAX));
  for (const std::string& subscriber : message.subscribers()) status.Update(Address(subscriber).Check());
  if (message.has_undo() && message.undo().request().node() != message.id().node())
    status.Update(absl::InvalidArgumentError("an undo names a request of another node"));
  return status;
}

}  // namespace waybill::core
