#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "rpc/common/async_questions.h"
#include "rpc/common/clock.h"
#include "rpc/host/stream_handlers.h"
#include "waybill/wire.pb.h"

namespace waybill::internal {

// The handler's end of a persistent call of a server-streaming method. While the broker stores one batch of
// replies, the next gathers. Thread-safe.
class StoredReplyWriter final : public HostedStream, public std::enable_shared_from_this<StoredReplyWriter> {
 public:
  StoredReplyWriter(std::shared_ptr<AsyncQuestions> questions, uint64_t token, const MessageId& call,
                    uint64_t max_message_bytes);

  std::optional<std::string> Read() override { return std::nullopt; }
  absl::Status Write(std::string item) override;
  void Fail(const absl::Status& why) override;
  absl::Status status() const override;
  // Metadata is not stored.
  absl::Status SendHeaders(const Headers& /*headers*/) override { return status(); }
  absl::Status SetTrailers(const Headers& /*trailers*/) override { return status(); }
  absl::StatusOr<uint64_t> Resume() override;
  absl::Status Close() override;

  // Waits until the handler is done, or a batch has found no room for a while.
  void AwaitCloseOrStall();
  // The delivery is over, and its token must not be used again.
  void OnCancelled();

 private:
  // These are called under `mutex_`.
  void SendGathered();
  void OnAnswer(const absl::StatusOr<wire::Answer>& answer);
  void Abort(const absl::Status& why);

  const std::shared_ptr<AsyncQuestions> questions_;
  const uint64_t max_message_bytes_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  // Null once nothing more may be sent.
  std::shared_ptr<void> sending_ = std::make_shared<bool>();
  wire::ReplyWrite gathered_;
  size_t gathered_bytes_ = 0;
  bool is_under_way_ = false;
  Clock::time_point sent_at_;
  bool is_closed_ = false;
  bool has_written_ = false;
  // From the last answer.
  uint64_t stored_ = 0;
  absl::Status status_;
};

}  // namespace waybill::internal
