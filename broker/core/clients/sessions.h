#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "broker/core/clients/id_stream_owners.h"
#include "broker/core/common/authorizer.h"
#include "broker/core/common/random.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "broker/storage/records/startup_state.h"
#include "rpc/wire/lane_mark.h"
#include "waybill/storage.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// One run of a client program, across its connections.
struct Session {
  struct Lane {
    wire::LaneMark mark;
    bool saved = false;
    // Batches that wait for a read. Later ones queue behind them.
    int waiting_batches = 0;
  };

  // The stream in the ids of messages for which the client has picked this one.
  uint64_t StreamFor(uint64_t picked) const {
    const auto found = streams.find(picked);
    return found == streams.end() ? picked : found->second;
  }

  uint64_t incarnation = 0;
  // That of its latest connection.
  Authorizer authorizer;
  storage::Session record;
  // Zero while the client is away.
  ConnectionId connection = 0;
  IdStreamOwners::Streams streams;
  // By stream.
  std::map<uint64_t, Lane> lanes;
};

// The sessions of a node's clients. One ends when its client says goodbye or has long been away.
class Sessions final : public Task {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Effects& effects;
    Random& random;
    IdStreamOwners& stream_owners;
  };

  Sessions(const Deps& deps, const records::StartupState& saved);

  size_t connected() const { return sessions_.size() - absent_.size(); }
  // Null for a client that the node does not know.
  std::shared_ptr<Session> Find(uint64_t incarnation) const;
  std::shared_ptr<Session> Attach(const wire::Hello& hello, Authorizer authorizer, ConnectionId connection);
  void Detach(Session& session);
  void End(Session& session);

 private:
  void Step(Wakeup& wakeup) override;
  void Save(const Session& session);

  const Deps deps_;
  std::map<uint64_t, std::shared_ptr<Session>> sessions_;
  // When each absent client left, and its incarnation.
  std::set<std::pair<Millis, uint64_t>> absent_;
};

}  // namespace waybill::core
