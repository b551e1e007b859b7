#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "rpc/client/call_state.h"
#include "waybill/wire.pb.h"

namespace waybill::internal {

// A client's direct calls. Each is sent at most once, and ends with its connection. Not thread-safe.
class DirectCalls {
 public:
  // `stream` is random, and names these calls in their ids.
  explicit DirectCalls(uint64_t stream) : stream_(stream) {}

  uint64_t stream() const { return stream_; }
  size_t size() const { return calls_.size(); }
  size_t unsent_bytes() const { return unsent_bytes_; }

  void Push(const std::string& node, wire::Message&& message, Clock::time_point deadline,
            std::shared_ptr<CallState> call);
  void Abandon(uint64_t number, const absl::Status& why, EndedCalls& ended);

  void Fill(wire::Frame& frame, size_t& frame_bytes);
  void OnResult(uint64_t number, RawResult result, EndedCalls& ended,
                const ReplyMetadata& metadata = nullptr);
  void Expire(Clock::time_point now, EndedCalls& ended);
  void FailAll(const absl::Status& why, EndedCalls& ended);

 private:
  struct Pending {
    std::shared_ptr<CallState> call;
    Clock::time_point deadline;
  };

  // Marks the error as "did not run" if the call has not been sent, and else as "may have run".
  absl::Status WithProgress(uint64_t number, const absl::Status& why) const;

  uint64_t stream_;
  uint64_t last_number_ = 0;
  uint64_t last_sent_ = 0;
  absl::btree_map<uint64_t, Pending> calls_;
  // No call's deadline is earlier.
  Clock::time_point first_deadline_ = Clock::time_point::max();
  std::deque<std::unique_ptr<wire::Message>> unsent_;
  size_t unsent_bytes_ = 0;
  std::vector<uint64_t> abandoned_;
};

}  // namespace waybill::internal
