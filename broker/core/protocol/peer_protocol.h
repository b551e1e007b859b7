#pragma once

#include "absl/status/status.h"
#include "broker/core/admin/admin_service.h"
#include "broker/core/calls/direct_calls.h"
#include "broker/core/effects.h"
#include "broker/core/forwarding/request_forwarder.h"
#include "broker/core/forwarding/transit_queues.h"
#include "broker/core/now.h"
#include "broker/core/protocol/feed_questions.h"
#include "broker/core/protocol/link_receiver.h"
#include "broker/core/routing/router.h"
#include "broker/core/settings.h"
#include "broker/core/topology/network.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// The broker's end of the protocol between brokers: where each part of a frame goes.
class PeerProtocol {
 public:
  struct Deps {
    const Settings& settings;
    const Now& now;
    Effects& effects;
    Network& network;
    TransitQueues& transits;
    LinkReceiver& receiver;
    RequestForwarder& forwarder;
    Router& router;
    DirectCalls& calls;
    AdminService& admin;
    const FeedQuestions& feeds;
  };

  explicit PeerProtocol(const Deps& deps) : deps_(deps) {}

  // An error means that the connection is to be ended.
  absl::Status OnFrame(ConnectionId connection, wire::Frame& frame) const;

 private:
  const Deps deps_;
};

}  // namespace waybill::core
