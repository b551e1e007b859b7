#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "waybill/wire.pb.h"

namespace waybill::wire {

// The number of a reply, as a user gives it to go on from. Zero stands for the start.
absl::StatusOr<uint64_t> ParseReplyNumber(std::string_view text);

inline bool IsPeek(const ReplyRead& read) { return read.wait_ms() == 0; }

// A reader's place in a durable reply stream. It finds the node that has the replies, and asks for one page
// after another. It does no I/O.
class ReplyCursor {
 public:
  // The first reply is the one that follows number `after`. One that `peeks` does not count as reading.
  ReplyCursor(Id call, uint64_t after, bool peeks = false);

  // Without its number. To ask it is to say that the reader is done with all replies so far. Ask it again if
  // the connection is lost.
  Question NextQuestion() const;
  // How long to wait before asking it.
  int64_t pause_ms() const { return pause_ms_; }

  // Gives the replies that the answer brings, if any. Once a page has `ended`, there is no more to ask.
  ReplyPage OnAnswer(Answer&& answer);

 private:
  void StartSearch();
  ReplyPage AskNextNode();

  const Id call_;
  const bool peeks_;
  uint64_t after_;
  // Where the call was last found.
  std::string found_at_;
  // The present search: the first of `to_ask_` is being asked.
  std::deque<std::string> to_ask_;
  std::set<std::string> listed_;
  bool may_turn_up_ = false;
  std::optional<Status> call_error_;
  int64_t pause_ms_ = 0;
  int64_t last_pause_ms_ = 0;
};

}  // namespace waybill::wire
