// Which send of a saga's step each undo belongs to.

#include "rpc/host/undo_matching.h"

#include <gmock/gmock.h>

#include "absl/strings/str_split.h"

namespace waybill::internal {
namespace {

using ::testing::ElementsAre;

// Each word of `step` is a request (R), a send (S) or an undo (U), then its address and its key, one letter
// each. Gives for each undo the position of its send among the words, counted from 1, or zero.
std::vector<uint64_t> MatchedPositions(const char* step) {
  std::vector<Context::Sent> sends;
  std::vector<StepUndo> undos;
  uint64_t position = 0;
  const std::vector<std::string> words = absl::StrSplit(step, ' ');
  for (const std::string& word : words) {
    const Address to = word.substr(1, 1);
    const std::string key = word.substr(2);
    ++position;
    if (word[0] == 'U') {
      undos.push_back({.to = to, .key = key, .last_send = sends.empty() ? 0 : sends.back().id.number()});
    } else {
      sends.push_back({.id = {"test", 0, position},
                       .to = to,
                       .options = {.key = key},
                       .continuation = word[0] == 'R' ? "probe.Probe/OnAnswer" : ""});
    }
  }
  std::vector<uint64_t> positions;
  for (const Context::Sent* sent : MatchUndos(undos, sends))
    positions.push_back(sent == nullptr ? 0 : sent->id.number());
  return positions;
}

TEST(UndoMatchingTest, AnUndoTakesTheSendToItsAddressBeforeOrAfterIt) {
  EXPECT_THAT(MatchedPositions("RA1 UA1"), ElementsAre(1));
  EXPECT_THAT(MatchedPositions("UA1 SA2"), ElementsAre(2));
  EXPECT_THAT(MatchedPositions("RA1 UB1 UA1 RB1"), ElementsAre(4, 1));
  EXPECT_THAT(MatchedPositions("RA1 UB1"), ElementsAre(0));
}

TEST(UndoMatchingTest, TheSameKeyComesFirstAndThenARequest) {
  EXPECT_THAT(MatchedPositions("RA1 RA2 UA2 UA1"), ElementsAre(2, 1));
  EXPECT_THAT(MatchedPositions("UA3 RA1 RA2 UA1"), ElementsAre(3, 2));
  EXPECT_THAT(MatchedPositions("RA1 SA1 UA1"), ElementsAre(1));
}

TEST(UndoMatchingTest, EqualCandidatesArePairedInOrder) {
  EXPECT_THAT(MatchedPositions("RA1 RA1 UA1 UA1"), ElementsAre(1, 2));
  EXPECT_THAT(MatchedPositions("UA1 RA1 UA1 RA1"), ElementsAre(2, 4));
}

TEST(UndoMatchingTest, AmongMoreSendsThanUndosTheNearestIsTaken) {
  EXPECT_THAT(MatchedPositions("RA1 RA1 UA1 RA1"), ElementsAre(2));
  EXPECT_THAT(MatchedPositions("UA1 RA1 RA1"), ElementsAre(2));
}

TEST(UndoMatchingTest, SeveralUndosMayShareARequest) {
  EXPECT_THAT(MatchedPositions("RA1 UA1 UA2"), ElementsAre(1, 1));
}

}  // namespace
}  // namespace waybill::internal
