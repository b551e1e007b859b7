#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/catalog.h"
#include "broker/core/notice.h"
#include "broker/core/outgoing_frames.h"
#include "broker/core/span.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/message_reader.h"
#include "broker/storage/store/store.h"
#include "google/protobuf/message_lite.h"
#include "rpc/wire/framing.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// A read of the store: Run() on the store's thread, and later Finish() on the core's.
class Read {
 public:
  virtual ~Read() = default;
  virtual void Run(records::MessageReader& reader, const store::Store& store) = 0;
  virtual void Finish() = 0;
};

// What the core wants done. It does no I/O itself.
//
// The runtime has one job at the store at a time: it commits `writes`, runs `reads`, sends `after_commit`,
// and finishes the reads in order. So when a read finishes, the only writes that it has not seen are the ones
// now in `writes`. records::StoreValue and Queue::IsCurrent() rely on that.
struct Effects {
  void Put(std::string key, std::string value) {
    pending_bytes += key.size() + value.size();
    writes[std::move(key)] = std::move(value);
  }
  void Put(std::string key, const google::protobuf::MessageLite& value) {
    Put(std::move(key), value.SerializeAsString());
  }
  void Erase(std::string key) { writes[std::move(key)] = std::nullopt; }

  void Log(Severity severity, std::string text) { notices.push_back({severity, std::move(text)}); }

  // Ends a connection, and tells the peer why.
  void Disconnect(ConnectionId connection, const absl::Status& why);

  // Calls `read` with a records::MessageReader after the next commit, and then `then` with what it returned.
  // `read` runs on another thread, so it must capture by value. `then` is dropped if `owner` has gone.
  template <typename ReadFunction, typename Then>
  void ReadThen(std::weak_ptr<void> owner, ReadFunction read, Then then) {
    ReadStoreThen(
        std::move(owner),
        [read = std::move(read)](records::MessageReader& reader, const store::Store& /*store*/) mutable {
          return read(reader);
        },
        std::move(then));
  }

  // The same for a `read` that also takes the store itself.
  template <typename ReadFunction, typename Then>
  void ReadStoreThen(std::weak_ptr<void> owner, ReadFunction read, Then then) {
    struct Typed final : Read {
      Typed(std::weak_ptr<void> o, ReadFunction r, Then t)
          : owner(std::move(o)), read(std::move(r)), then(std::move(t)) {}
      void Run(records::MessageReader& reader, const store::Store& store) override {
        value.emplace(read(reader, store));
      }
      void Finish() override {
        if (!owner.expired()) then(*value);
      }
      std::weak_ptr<void> owner;
      ReadFunction read;
      Then then;
      std::optional<std::invoke_result_t<ReadFunction, records::MessageReader&, const store::Store&>> value;
    };
    reads.push_back(std::make_unique<Typed>(std::move(owner), std::move(read), std::move(then)));
  }

  // Calls `then` once every read that has been asked for so far has finished.
  void AfterReads(std::weak_ptr<void> owner, std::function<void()> then);

  // Where to put a frame that must not leave before the commit with this number is on disk.
  OutgoingFrames& FramesAfter(uint64_t commit) {
    return commit <= last_done_commit ? immediate : after_commit;
  }

  // The number of the commit that will take `writes`. Zero stands for "needs no commit".
  uint64_t next_commit = 1;
  // This one is on disk, and the frames that waited for it have been sent.
  uint64_t last_done_commit = 0;
  store::Batch writes;
  std::vector<std::unique_ptr<Read>> reads;
  // Sent once every write so far is on disk.
  OutgoingFrames after_commit;
  // Sent at once.
  OutgoingFrames immediate;
  // Connections to open, with their addresses. They take frames at once.
  std::vector<std::pair<ConnectionId, std::string>> dials;
  std::vector<Notice> notices;
  std::vector<Span> spans;
  // Set when it has changed.
  std::shared_ptr<const Catalog> catalog;
  // Roughly the bytes that wait for the next job. Past a limit the runtime stops reading frames.
  size_t pending_bytes = 0;
};

}  // namespace waybill::core
