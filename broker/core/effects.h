#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/core/catalog.h"
#include "broker/core/notice.h"
#include "broker/storage/store/store.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Never zero, and never used twice by one broker process. The node names the connections that it dials,
// and only those have this bit.
using ConnectionId = uint64_t;
inline constexpr ConnectionId kDialledBit = uint64_t{1} << 63;

// Frames on their way out. A frame with a Goodbye ends its connection.
class Outbox {
 public:
  struct Frames {
    std::vector<wire::Frame> frames;
    size_t last_bytes = 0;
  };

  // The frame to which to add something of about `bytes`.
  wire::Frame& To(ConnectionId connection, size_t bytes = 128) {
    Frames& out = frames_[connection];
    if (out.frames.empty() || out.last_bytes >= wire::kFrameBytes) {
      out.frames.emplace_back();
      out.last_bytes = 0;
    }
    out.last_bytes += bytes;
    return out.frames.back();
  }

  bool empty() const { return frames_.empty(); }
  const std::map<ConnectionId, Frames>& frames() const { return frames_; }

 private:
  std::map<ConnectionId, Frames> frames_;
};

// A read of the store: Run() on the store's thread, later Finish() on the core's.
class Read {
 public:
  virtual ~Read() = default;
  virtual absl::Status Run(const store::Store& store) = 0;
  virtual void Finish() = 0;
};

// What the core wants done. It does no I/O itself.
//
// The runtime has one job at the store at a time: it commits `writes`, then runs `reads`, then releases
// `held`, then finishes the reads in order. So when a read finishes, the only writes that it has not seen
// are the ones now in `writes`, and Changed() tells whether what it found still holds.
struct Effects {
  store::Batch writes;
  std::vector<std::unique_ptr<Read>> reads;
  // Goes out once every write so far is on disk.
  Outbox held;
  // Goes out at once.
  Outbox prompt;
  // Connections to open, with their addresses. They take frames at once.
  std::vector<std::pair<ConnectionId, std::string>> dials;
  std::vector<Notice> notices;
  // Set when it has changed.
  std::shared_ptr<const Catalog> catalog;
  // Roughly the memory that waits for the next job. Past a limit the runtime stops taking frames.
  size_t pending_bytes = 0;

  void Put(std::string key, const google::protobuf::MessageLite& value) {
    writes[std::move(key)] = value.SerializeAsString();
  }
  void Erase(std::string key) { writes[std::move(key)] = std::nullopt; }
  // Ends a connection, and tells the peer why.
  void Dismiss(ConnectionId connection, const absl::Status& why) {
    *prompt.To(connection).mutable_goodbye()->mutable_error() = wire::Encode(why, wire::MAY_HAVE_RUN);
  }
  bool Changed(std::string_view key) const { return writes.contains(key); }

  // `read` takes a store::Reader and returns a StatusOr; it must capture by value only. `then` takes the
  // value, and is dropped if `owner` has gone by then. An error restarts the node from its store.
  template <typename ReadFunction, typename Then>
  void ReadThen(std::weak_ptr<void> owner, ReadFunction read, Then then) {
    struct Typed final : Read {
      Typed(std::weak_ptr<void> o, ReadFunction r, Then t)
          : owner(std::move(o)), read(std::move(r)), then(std::move(t)) {}
      absl::Status Run(const store::Store& store) override { return (value = read(store)).status(); }
      void Finish() override {
        if (!owner.expired()) then(*value);
      }

      std::weak_ptr<void> owner;
      ReadFunction read;
      Then then;
      std::invoke_result_t<ReadFunction, const store::Store&> value;
    };
    reads.push_back(std::make_unique<Typed>(std::move(owner), std::move(read), std::move(then)));
  }
};

}  // namespace waybill::core
