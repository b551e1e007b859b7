#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "broker/core/clients/permit.h"
#include "broker/core/commons.h"
#include "broker/storage/records/snapshot.h"
#include "rpc/wire/lane_mark.h"

namespace waybill::core {

// One run of a client program, across its connections.
struct Session {
  // That of its latest connection.
  Permit permit;
  struct Lane {
    wire::LaneMark mark;
    bool saved = false;
    // Batches that wait for a read. Later ones queue behind them.
    int stalled = 0;
  };

  uint64_t incarnation = 0;
  storage::Session record;
  // Zero while the client is away.
  ConnectionId connection = 0;
  std::map<uint64_t, Lane> lanes;
};

// The sessions of a node's clients. One ends when its client says goodbye or has long been away.
class Sessions final : public Task {
 public:
  Sessions(Commons& commons, const records::Snapshot& snapshot);

  // Null for a client that the node does not know.
  std::shared_ptr<Session> Find(uint64_t incarnation) const;
  std::shared_ptr<Session> Attach(const wire::Hello& hello, Permit permit, ConnectionId connection);
  void Detach(Session& session);
  void End(Session& session);

 private:
  void Step(Wake& wake) override;
  void Save(const Session& session);

  Commons& commons_;
  std::map<uint64_t, std::shared_ptr<Session>> sessions_;
  // When each absent client left, and its incarnation.
  std::set<std::pair<Millis, uint64_t>> absent_;
};

}  // namespace waybill::core
