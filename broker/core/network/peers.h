#pragma once

#include "broker/core/admin/admin_desk.h"
#include "broker/core/network/dock.h"
#include "broker/core/network/network.h"
#include "broker/core/network/relay.h"
#include "broker/core/network/transits.h"

namespace waybill::core {

// Where each part of a frame from another broker goes.
struct Peers {
  // An error means that the connection is to be dismissed.
  absl::Status OnFrame(ConnectionId connection, wire::Frame& frame) const;

  Commons& commons;
  Network& network;
  Transits& transits;
  Dock& dock;
  Relay& relay;
  PostOffice& post;
  DirectCalls& calls;
  AdminDesk& admin;
};

}  // namespace waybill::core
