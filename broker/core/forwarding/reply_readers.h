#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/core/calls/reply_store.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/caller_filter.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/queue/message_locator.h"
#include "broker/core/settings.h"
#include "broker/storage/records/message_reader.h"
#include "waybill/message_id.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Answers the readers of durable streams with a page of replies, or with the nodes where the call may be. It
// knows a reader only while that one's question is open.
class ReplyReaders final : public Task, private ReplyStore::Observer {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Effects& effects;
    MessageLocator& locator;
    ReplyStore& store;
  };

  explicit ReplyReaders(const Deps& deps) : Task(deps.scheduler), deps_(deps) { deps.store.Subscribe(*this); }

  // The reader may see only the calls of `callers`.
  void Read(ConnectionId connection, const wire::ReplyRead& request, CallerFilter callers,
            const AdminResponder& responder);

 private:
  struct OpenRead {
    ConnectionId connection;
    wire::ReplyRead request;
    CallerFilter callers;
    AdminResponder responder;
    Millis deadline;
  };

  // What the store knows of a call.
  struct Lookup {
    ReplyStore::Found found;
    std::vector<records::StoreValue<storage::ReplyChunk>> chunks{};
    // These are read only if `found` leaves a doubt where the call is.
    MessageLocator::Found copies{};
    std::vector<records::StoreValue<storage::Retained>> result_and_route{};
  };

  void Step(Wakeup& wakeup) override;
  void OnStreamChanged(const MessageId& call) override;
  void StartLookups();
  static Lookup LookUp(records::MessageReader& reader, const wire::ReplyRead& request, size_t& bytes);
  void OnLookup(uint64_t serial, Lookup& lookup);
  bool HasChanged(Lookup& lookup) const;
  absl::Status CheckAccess(const OpenRead& read, Lookup& lookup) const;
  // The copy that has yet to end, or null.
  static const records::FoundMessage* OpenCopy(const Lookup& lookup);
  bool LeavesNode(const records::FoundMessage& copy) const;
  wire::ReplyPage Redirect(Lookup& lookup) const;
  absl::StatusOr<wire::ReplyPage> PageOf(const wire::ReplyRead& request, Lookup& lookup);
  void NoteProgress(const wire::Id& call, uint64_t read_bytes, storage::ReplyStream& stream);
  void Finish(uint64_t serial, absl::StatusOr<wire::ReplyPage> page);

  const Deps deps_;
  uint64_t last_serial_ = 0;
  std::map<uint64_t, OpenRead> reads_;
  std::map<ConnectionId, size_t> reads_of_;
  // Each read is either to be looked up, or in both of the sets.
  std::deque<uint64_t> to_look_up_;
  std::set<std::pair<MessageId, uint64_t>> waiting_;
  std::set<std::pair<Millis, uint64_t>> deadlines_;
  bool reading_ = false;
};

}  // namespace waybill::core
