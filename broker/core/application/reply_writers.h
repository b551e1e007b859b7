#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/application/application_registry.h"
#include "broker/core/calls/reply_store.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "waybill/message_id.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Stores the replies that handlers write to durable streams, and has a handler wait while there is no room.
//
// A stream at its limit makes room by erasing its oldest replies, but only those that lie half the limit
// behind a reader. That half is for a reader that has lost what it had received, and goes back.
class ReplyWriters final : public Task, private ReplyStore::Observer {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Effects& effects;
    DiskBudget& disk;
    ReplyStore& store;
    ApplicationRegistry& applications;
  };

  explicit ReplyWriters(const Deps& deps) : Task(deps.scheduler), deps_(deps) { deps.store.Subscribe(*this); }

  // The connection is an instance of `application`.
  void Write(ConnectionId connection, const std::string& application, wire::ReplyWrite&& write,
             const AdminResponder& responder);

  void Describe(admin::NodeStatus& status) const;
  // Answers a trace. To the report of a durable stream it adds how many replies are stored, and why the
  // handler waits.
  void AnswerTrace(admin::Response&& response, const AdminResponder& responder);

 private:
  enum class Phase : uint8_t { kReading, kWaitsForReader, kWaitsForDisk };

  struct Pending {
    ConnectionId connection;
    std::string application;
    wire::ReplyWrite write;
    AdminResponder responder;
    // When it came, or last stored something.
    Millis since;
    Phase phase = Phase::kReading;
    // These are about its last read: its number, the store's limits then, and whether it is out of date.
    uint64_t read = 0;
    uint64_t limit = 0;
    bool is_full = false;
    bool is_stale = false;
  };
  using Writes = std::map<MessageId, Pending>;

  struct Lookup {
    ReplyStore::Found found;
    // The chunks that may go to make room.
    std::vector<ReplyStore::ChunkExtent> oldest{};
  };

  void Step(Wakeup& wakeup) override;
  void OnStreamChanged(const MessageId& call) override;
  // Null unless the instance still holds the call under the write's token.
  const wire::Message* HeldCall(const Pending& pending) const;
  absl::Status Check(const Pending& pending) const;
  void StartRead(Pending& pending);
  static Lookup ReadForWrite(records::Reader& reader, const wire::Id& call, uint64_t limit);
  void OnLookup(Writes::iterator write, Lookup& lookup);
  // Returns whether all items are stored, and otherwise sets what it waits for.
  bool AppendItems(Pending& pending, storage::ReplyStream& stream);
  void Fail(Writes::iterator write, const absl::Status& why);

  const Deps deps_;
  Writes writes_;
  uint64_t last_read_ = 0;
  Millis next_check_ = 0;
  uint64_t stored_replies_ = 0;
};

}  // namespace waybill::core
