// Plays the audience and the scoreboard.
//
//   vote_show VOTES BROKER...
//
// Casts the votes at the receiving brokers, shows the progress on standard error, and prints the result as
// JSON. It fails unless exactly the votes that were cast were counted, and confirmed.
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <future>
#include <iostream>
#include <map>
#include <stdexcept>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/util/message_differencer.h"
#include "samples/vote/tally.h"
#include "vote.waybill.h"

namespace vote {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr uint64_t kMaxVotes = 1'000'000'000;
constexpr size_t kInFlight = 8000;
constexpr Seconds kRefresh{0.5};
constexpr Seconds kPatience{60};

template <typename T>
T Must(absl::StatusOr<T> value) {
  if (!value.ok()) throw std::runtime_error(std::string(value.status().message()));
  return *std::move(value);
}

Vote VoteNumber(uint64_t number) {
  constexpr std::array kTaste{"alto", "bass", "soprano", "alto", "tenor", "soprano", "alto"};
  Vote vote;
  vote.set_phone(15'550'000'000 + number);
  vote.set_singer(kTaste[number % kTaste.size()]);
  return vote;
}

// The phones that reach one receiving node. They take vote numbers from `next` until none is left.
Tally Cast(const waybill::Client& client, uint64_t votes, std::atomic<uint64_t>& next) {
  const VotesProxy counters(client, "Votes");
  std::deque<waybill::Call<google::protobuf::Empty>> calls;
  Tally cast;
  for (uint64_t number = next++; number < votes; number = next++) {
    const Vote vote = VoteNumber(number);
    Count(vote, cast);
    calls.push_back(counters.async().Cast(vote));
    if (calls.size() < kInFlight) continue;
    Must(calls.front().Accepted(absl::Minutes(1)));
    calls.pop_front();
  }
  for (const auto& call : calls) Must(call.Accepted(absl::Minutes(1)));
  return cast;
}

struct Totals {
  Tally counted;
  Tally confirmed;
};

Tally ReadScores(const waybill::Client& client, const char* role, int nodes) {
  std::vector<waybill::Call<Tally>> calls;
  for (int node = 1; node <= nodes; ++node) {
    const ScoreProxy score(client, absl::StrFormat("Score@%s-%d", role, node));
    for (int key = 0; key < kTallyKeys; ++key)
      calls.push_back(score.async().Read({}, {.key = std::to_string(key)}));
  }
  Tally sum;
  for (const auto& call : calls) Merge(Must(call.Result(absl::Minutes(1))), sum);
  return sum;
}

void Show(uint64_t votes, uint64_t cast, const Totals& totals, Seconds elapsed) {
  constexpr uint64_t kWidth = 30;
  const std::string bar(std::min(kWidth, kWidth * totals.confirmed.total() / votes), '#');
  std::cerr << absl::StrFormat("[%-30s] cast %d, counted %d, confirmed %d, %.0f s%c", bar, cast,
                               totals.counted.total(), totals.confirmed.total(), elapsed.count(),
                               isatty(STDERR_FILENO) == 1 ? '\r' : '\n');
}

// Shows the progress until all votes are through, or none has been confirmed for a long time.
Totals Watch(const waybill::Client& client, uint64_t votes, const std::atomic<uint64_t>& next) {
  const Clock::time_point start = Clock::now();
  Totals totals;
  for (Clock::time_point moved = start; Clock::now() - moved < kPatience;) {
    const uint64_t confirmed_before = totals.confirmed.total();
    totals = {ReadScores(client, "count", 4), ReadScores(client, "confirm", 2)};
    Show(votes, std::min(next.load(), votes), totals, Clock::now() - start);
    if (totals.counted.total() >= votes && totals.confirmed.total() >= votes) break;
    if (totals.confirmed.total() > confirmed_before) moved = Clock::now();
    std::this_thread::sleep_for(kRefresh);
  }
  std::cerr << '\n';
  return totals;
}

void PrintResult(const Totals& totals, bool exact, Seconds took) {
  const auto& by_singer = totals.counted.by_singer();
  const std::string result = absl::StrJoin(
      std::map(by_singer.begin(), by_singer.end()), ", ", [](std::string* out, const auto& entry) {
        absl::StrAppendFormat(out, R"("%s": %d)", entry.first, entry.second);
      });
  std::cout
      << absl::StrFormat(
             R"({"seconds": %.1f, "votes_counted": %d, "votes_confirmed": %d, "exact": %s, "result": {%s}})",
             took.count(), totals.counted.total(), totals.confirmed.total(), exact ? "true" : "false", result)
      << '\n';
}

bool RunShow(uint64_t votes, const std::vector<std::string>& brokers) {
  const Clock::time_point start = Clock::now();
  std::atomic<uint64_t> next = 0;
  std::vector<std::future<Tally>> audience;
  audience.reserve(brokers.size());
  for (const std::string& broker : brokers) {
    audience.push_back(std::async(std::launch::async, Cast,
                                  Must(waybill::Client::Connect("Phones", {.broker = broker})), votes,
                                  std::ref(next)));
  }
  const Totals totals =
      Watch(Must(waybill::Client::Connect("Scoreboard", {.broker = brokers[0]})), votes, next);

  Tally cast;
  for (auto& phones : audience) Merge(phones.get(), cast);
  using google::protobuf::util::MessageDifferencer;
  const bool exact =
      MessageDifferencer::Equals(totals.counted, cast) && MessageDifferencer::Equals(totals.confirmed, cast);
  PrintResult(totals, exact, Clock::now() - start);
  return exact;
}

}  // namespace
}  // namespace vote

int main(int argc, char** argv) {
  uint64_t votes = 0;
  if (argc < 3 || !absl::SimpleAtoi(argv[1], &votes) || votes == 0 || votes > vote::kMaxVotes) {
    std::cerr << "usage: vote_show VOTES BROKER..., with 1 to " << vote::kMaxVotes << " votes\n";
    return 2;
  }
  try {
    return vote::RunShow(votes, {argv + 2, argv + argc}) ? 0 : 1;
  } catch (const std::runtime_error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
