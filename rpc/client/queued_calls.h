#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "absl/random/random.h"
#include "rpc/client/call_state.h"
#include "rpc/wire/send_lane.h"

namespace waybill::internal {

// A client's persistent and transient calls, from their lanes to their results. Not thread-safe.
class QueuedCalls {
 public:
  using Lane = wire::SendLane<std::shared_ptr<CallState>>;

  // The pointer is valid for as long as this object lives. Null if there would be more than kMaxLanes.
  Lane* LaneTo(const std::string& destination, wire::Rule rule);
  void Push(Lane& lane, wire::Message&& message, std::shared_ptr<CallState> call);

  // Asks for the result of a message that someone sent earlier.
  void Attach(std::shared_ptr<CallState> call);
  // Stops waiting for a call's result.
  void Abandon(const std::shared_ptr<CallState>& call);

  // As the broker counts them.
  size_t lanes() const { return lanes_.size() + replaced_lanes_; }
  size_t unconfirmed() const { return unconfirmed_; }
  // Whether every message has its receipt.
  bool confirmed() const { return unconfirmed_ == 0; }

  void OnWelcome(const wire::Welcome& welcome, EndedCalls& ended);
  void SetLimits(const wire::Welcome& welcome);
  void Fill(wire::OutgoingFrame& frame, size_t& frame_bytes);
  void OnReceipt(const wire::Receipt& receipt, EndedCalls& ended);
  void OnResult(const MessageId& id, const RawResult& result, EndedCalls& ended,
                const ReplyMetadata& metadata = nullptr);
  void FailAll(const absl::Status& why, EndedCalls& ended);

 private:
  void ApplyReceipt(const std::shared_ptr<CallState>& call, const wire::Exception* exception,
                    EndedCalls& ended);
  void RenewIfStale(Lane& lane);
  void DropDoubtful(Lane& lane, const absl::Status& why, EndedCalls& ended);

  absl::BitGen random_;
  std::string node_;
  uint64_t session_ = 0;
  uint64_t boot_ = 0;
  wire::LaneCredit credit_;
  // By destination, for each rule.
  std::map<std::string, Lane, std::less<>> persistent_;
  std::map<std::string, Lane, std::less<>> transient_;
  std::map<uint64_t, Lane*> lanes_;
  // The lanes that are older than the session, and how many such have got a new id in it.
  std::set<uint64_t> stale_;
  size_t replaced_lanes_ = 0;
  // Lanes with something to send, and the last to have had its turn.
  std::set<uint64_t> unsent_;
  uint64_t last_filled_ = 0;
  size_t unconfirmed_ = 0;

  std::multimap<MessageId, std::shared_ptr<CallState>> awaited_;
  // Awaits (true) and their withdrawals (false) that have not been sent yet.
  std::map<MessageId, bool> unsent_awaits_;
};

}  // namespace waybill::internal
