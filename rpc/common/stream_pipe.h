#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "rpc/common/spinning_condition.h"
#include "rpc/wire/stream_window.h"
#include "waybill/wire.pb.h"

namespace waybill::internal {

class StreamTable;

// One end of a direct streaming call: the items and credit that wait between users' threads and the I/O
// thread. A write takes its credit at once, so all that is written can be sent. Thread-safe.
class StreamPipe {
 public:
  enum class Side : uint8_t { kCaller, kHandler };

  // `on_change` is called under the pipe's lock, after each part that comes and at the end.
  StreamPipe(Side side, wire::Streaming streaming, std::function<void()> on_change = {});

  wire::Streaming streaming() const { return streaming_; }
  void StopNotifying();

  // Waits for an item. Empty once no more will come.
  std::optional<std::string> Read();
  std::optional<std::string> TryRead();
  uint64_t items_read() const;

  bool writable() const;
  // Waits for credit. An error does not end the pipe.
  absl::Status Write(std::string item);
  // For the caller.
  void CloseWrites();
  // Waits until the I/O thread has taken all that was written, or the pipe has ended.
  void AwaitSent();

  // For the handler.
  absl::Status SendHeaders(wire::ReplyMetadata metadata);
  // For the caller. Null if the handler has sent none.
  std::shared_ptr<const wire::ReplyMetadata> headers() const;
  // Waits for the headers, the first item or the end.
  void AwaitHeaders();

  // Nothing more is sent or arrives. Only the first end counts, and the items that have come can be read.
  void End(const absl::Status& status);
  // The same, but it drops those items, and `why` replaces an OK.
  void Abort(const absl::Status& why);
  // Whether it has ended, and every item is read.
  bool done() const;
  // OK until it has ended with an error.
  absl::Status status() const;

  // The rest is for the StreamTable.
  void Attach(std::weak_ptr<StreamTable> table, uint64_t key, uint64_t max_item_bytes);
  void OnPart(wire::StreamPart& part);
  // Null if there is nothing to send. Adds about the part's size to `bytes`.
  std::unique_ptr<wire::StreamPart> TakePart(size_t& bytes);

 private:
  using Lock = std::unique_lock<std::mutex>;

  // Each of these takes the lock held, and may release it.
  std::optional<std::string> TakeItem(Lock& lock);
  // Makes `change` to the next part, and asks the table to send that.
  template <typename Change>
  void Send(Lock& lock, Change change);
  void SendCreditIfDue(Lock& lock);
  void Finish(Lock& lock, const absl::Status& status);

  void Notify();

  const wire::Streaming streaming_;
  // Attach() sets these, before the pipe is used.
  std::weak_ptr<StreamTable> table_;
  uint64_t key_ = 0;
  uint64_t max_item_bytes_ = 0;

  mutable std::mutex mutex_;
  SpinningCondition changed_;
  std::function<void()> on_change_;
  std::optional<absl::Status> ended_;

  wire::SendWindow send_window_;
  // Null unless the table has been asked to send it.
  std::unique_ptr<wire::StreamPart> outgoing_;
  size_t outgoing_bytes_ = 0;
  bool writes_closed_ = false;
  bool may_send_headers_ = true;
  // A caller sends nothing before it has heard from the handler.
  bool may_send_;

  wire::ReceiveWindow receive_window_;
  std::deque<std::string> incoming_;
  uint64_t items_read_ = 0;
  bool has_last_item_ = false;
  std::shared_ptr<const wire::ReplyMetadata> headers_;
};

}  // namespace waybill::internal
