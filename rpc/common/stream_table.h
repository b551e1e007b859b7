#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "rpc/common/flusher.h"
#include "rpc/common/stream_pipe.h"
#include "waybill/wire.pb.h"

namespace waybill::internal {

// The open streaming calls of a connection's calling or handling side. It passes their parts to and from
// frames, in which they take turns. Thread-safe, and it never holds its lock together with a pipe's.
class StreamTable : public std::enable_shared_from_this<StreamTable> {
 public:
  using Parts = google::protobuf::RepeatedPtrField<wire::StreamPart>;

  // With `id_stream`, a key is the number in a call's id. Otherwise it is a delivery's token.
  explicit StreamTable(std::shared_ptr<Flusher> flusher, std::optional<uint64_t> id_stream = std::nullopt)
      : flusher_(std::move(flusher)), id_stream_(id_stream) {}

  // The pipe stays until it ends.
  void Add(uint64_t key, std::shared_ptr<StreamPipe> pipe, uint64_t max_item_bytes);

  // For the I/O thread.
  void OnParts(Parts& parts);
  void Fill(Parts& parts, size_t& frame_bytes);

  // For the pipes.
  void OnReady(uint64_t key);
  void Remove(uint64_t key, const StreamPipe& pipe);

 private:
  std::shared_ptr<StreamPipe> Find(uint64_t key);
  std::optional<uint64_t> TakeReady();

  const std::shared_ptr<Flusher> flusher_;
  const std::optional<uint64_t> id_stream_;
  // Whether `ready_` has any. It spares a connection without streams the lock.
  std::atomic<bool> has_ready_ = false;

  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<StreamPipe>> pipes_;
  // The keys of pipes that have a part to send.
  std::deque<uint64_t> ready_;
};

}  // namespace waybill::internal
