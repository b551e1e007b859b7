#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "broker/core/calls/undo_records.h"
#include "broker/core/common/alarms.h"
#include "broker/core/common/summary_log.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/protocol/input_buffer.h"
#include "broker/core/routing/router.h"
#include "broker/core/settings.h"
#include "broker/core/topology/links.h"
#include "broker/core/topology/network.h"
#include "broker/storage/records/reader.h"
#include "waybill/storage.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// The receiving end of the lanes between brokers. It takes each shipment once, whole and in its turn, and
// recognises a repeated one by its lane's mark.
class LinkReceiver final : private Network::Observer {
 public:
  struct Deps {
    const Settings& settings;
    const Now& now;
    Effects& effects;
    Alarms& alarms;
    Network& network;
    Router& router;
    UndoRecords& undo_records;
    SummaryLog& refusals;
  };

  // By neighbour and lane.
  using Marks = std::map<std::string, std::map<uint64_t, uint64_t>>;

  LinkReceiver(const Deps& deps, Marks saved) : deps_(deps), marks_(std::move(saved)) {
    deps.network.Subscribe(*this);
  }

  // An error means that the neighbour has broken the protocol. Nothing of the shipment is taken then.
  absl::Status OnShipment(const Link& link, wire::Shipment& shipment);
  void OnRoster(const Link& link, const wire::Roster& roster);

 private:
  // What this node knows of a call that a leaf answers.
  struct CallRecord {
    records::StoreValue<storage::Retained> record;
    bool is_queued_here = false;
  };

  struct Arrival {
    wire::Shipment shipment;
    // By the index of the result in the shipment.
    std::map<int, CallRecord> calls{};
  };

  void OnLinkDown(const Link& /*link*/, ConnectionId connection) override { waiting_.erase(connection); }
  bool IsResultFromLeaf(const Link& link, const wire::Message& message) const;
  void StartReads(const Link& link, Arrival& arrival, const std::weak_ptr<void>& owner);
  void TakeReady(ConnectionId connection);
  void Take(const Link& link, Arrival& arrival);
  bool MayAnswer(const Link& link, Arrival& arrival, int index);
  void Accept(const Link& link, wire::Message&& message);

  const Deps deps_;
  Marks marks_;
  std::map<ConnectionId, InputBuffer<Arrival>> waiting_;
};

// PERMISSION_DENIED if the link's node is a leaf, and the id another node's.
absl::Status CheckLeafOwns(const Link& link, const wire::Id& id);

}  // namespace waybill::core
