#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "broker/core/calls/retention.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/queue/entry.h"
#include "broker/core/queue/queue.h"
#include "broker/core/settings.h"
#include "broker/storage/records/reader.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/message_id.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

// Keeps the replies of durable streams on the node that handles the call, and erases them `keep_results`
// after its end. No stream is in memory. A stream's end is a record of its own, so that it takes no read.
//
// Ended streams are erased early to stay within `streams_size`: past half of it those that were read to their
// end, and past all of it the others. Streams that have not ended cannot be erased, so they get a lower limit
// once they take half of it, and stop growing at three quarters.
class ReplyStore final : public Task, private Retention::SizeLimit {
 public:
  struct Deps {
    const Settings& settings;
    Retention::Deps retention;
    const DiskBudget& disk;
    admin::Drops& drops;
  };

  class Observer {
   public:
    virtual ~Observer() = default;
    // The call has new replies, a reader has gone on, or it has ended or left this node.
    virtual void OnStreamChanged(const MessageId& call) = 0;
  };

  struct Found {
    records::StoreValue<storage::ReplyStream> stream;
    records::StoreValue<storage::Retained> end;
  };

  // All that is stored of a call's replies.
  struct Whole {
    records::StoreValue<storage::ReplyStream> stream;
    std::vector<records::StoreValue<storage::ReplyChunk>> chunks{};
    size_t bytes = 0;
  };

  // What it takes to erase a chunk.
  struct ChunkExtent {
    std::string key;
    uint64_t end_bytes = 0;
  };

  ReplyStore(const Deps& deps, const records::StartupState& saved);

  void Subscribe(Observer& observer) { observers_.push_back(&observer); }

  uint64_t bytes() const { return chunk_bytes_ + read_.bytes() + unread_.bytes(); }
  // What one stream may keep at present.
  uint64_t stream_limit() const;
  // Whether a stream may grow only while nothing of it is unread.
  bool is_full() const { return unended_bytes_ > deps_.settings.streams_bytes / 4 * 3; }

  // These two are for the store's thread. The second gives a page of the chunks that end by `until_bytes`.
  static Found Read(records::Reader& reader, const wire::Id& call);
  static records::Page<ChunkExtent> ReadOldest(records::Reader& reader, const wire::Id& call,
                                               const storage::ReplyStream& stream, uint64_t until_bytes);

  // What a reply adds to its stream's size.
  static uint64_t SizeOf(const std::string& item) { return item.size() + kItemOverhead; }
  // These two change `stream`, which must then be saved.
  void Append(const wire::Id& call, storage::ReplyChunk&& chunk, storage::ReplyStream& stream);
  void Drop(const std::vector<ChunkExtent>& oldest, storage::ReplyStream& stream);
  void Save(const wire::Id& call, const storage::ReplyStream& stream);
  // Counts the stream among those that have not ended.
  void CountAsUnended(const wire::Id& call, const storage::ReplyStream& stream);
  // A reader has come to the stream's end. It counts only after a while, since the last replies may still be
  // in a gateway's buffer.
  void MarkRead(const wire::Id& call, const storage::Retained& end);
  // The call runs again after all.
  void Reopen(const wire::Id& call);

  // For a call that moves with its partition. The first runs on the store's thread, and the second erases
  // what that has read, and sends readers to `node`. There, each chunk is adopted, and then the stream is
  // saved.
  static Whole ReadWhole(records::Reader& reader, const wire::Id& call);
  void HandOver(const wire::Message& call, Whole& replies, const std::string& node);
  void Adopt(const wire::Id& call, uint64_t last_item, const storage::ReplyChunk& chunk);

  // For calls with `stores_replies`, as in QueueObserver.
  void OnEnded(const Queue& queue, const Entry& entry);
  void OnDeadLetter(const Queue& queue, const Entry& letter);

  // The settings or the disk's level have changed.
  void OnLimitsChanged() {
    Schedule();
    OnShrunk();
  }

 private:
  static constexpr uint64_t kItemOverhead = 4;

  struct RecentRead {
    Millis at;
    std::string end_key;
    uint64_t end_version;
  };

  void Step(Wakeup& wakeup) override;
  void PrepareCommit() override;
  bool MustShrink(const Retention& retention) const override;
  void OnEvicted(const Retention& retention, const std::string& key, storage::Retained& value) override;
  void OnShrunk() override;

  void KeepEnd(const Entry& entry);
  void Keep(records::Kind kind, const wire::Message& call, storage::Retained value);
  void Notify(const wire::Id& call);
  Retention::Attached ReadAttached(records::Reader& reader, const std::string& key);
  bool EraseReplies(records::StoreValue<storage::ReplyStream>& found, uint64_t items_when_read,
                    const records::Page<ChunkExtent>& chunks);
  void Release(uint64_t bytes);

  const Deps deps_;
  std::vector<Observer*> observers_;
  uint64_t chunk_bytes_ = 0;
  // The sizes of the streams that have run since the node started, and have not ended; and their sum.
  std::map<MessageId, uint64_t> unended_;
  uint64_t unended_bytes_ = 0;
  std::deque<RecentRead> recent_reads_;
  Retention read_;
  Retention unread_;
  // Set while a sweep erases streams before their time.
  bool evicting_ = false;
};

}  // namespace waybill::core
