// Random operations on a queue, between and during jobs at the store, checked against a simple model.

#include "absl/strings/str_cat.h"
#include "tests/unit/queue_fixture.h"

namespace waybill::core {
namespace {

constexpr int kFirstSeedWithFifos = 40;

class QueueModelTest : public QueueFixture, public ::testing::WithParamInterface<int> {
 protected:
  QueueModelTest() {
    settings_.cache_bytes = (4 * kKiB) << Below(6);
    rules_.dead_letter_holds_key = true;
  }

  void DoAnything() {
    const size_t choice = Below(100);
    if (choice < 25) return SendOne();
    if (choice < 45) return TakeOne();
    if (choice < 63) return AnswerOne();
    if (choice < 73) return void(StartJob());
    if (choice < 83) return FinishJob();
    if (choice < 91) return CancelOrRedrive("m" + std::to_string(Below(sent_ + 1)));
    if (choice < 93) return SetDemand(static_cast<Demand>(Below(3)));
    if (choice < 94) return Send(absl::StrCat("other", others_++), {.size = kKiB, .queue = "Other"});
    if (choice < 95) return CommitAndRestart();
    const auto step = static_cast<Millis>(Below(20'000));
    now_ = {now_.wall + step, now_.steady + step};
  }

  void FinishEverything() {
    CommitAndRestart();
    Advance(absl::Hours(1));
    for (size_t i = 0; i < sent_; ++i) Redrive(absl::StrCat("m", i));
    for (RunUntilIdle(); queue().Front() != nullptr; RunUntilIdle()) {
      TakeOne();
      Acknowledge(*taken_.back());
      taken_.clear();
    }
    EXPECT_EQ(Drain("Other"), Numbered("other", others_));
    NoteEnded();
  }

  // By key, oldest first: the messages that have not ended.
  std::map<std::string, Labels> waiting_;

 private:
  size_t Below(size_t limit) { return choices_() % limit; }
  absl::Duration SometimesATime() { return absl::Seconds(Below(4) == 0 ? Below(60) : 0); }

  // Delays and expiry change the order, so only messages without a key have them.
  void SendOne() {
    SendOptions options{.size = Below(2 * kKiB)};
    if (Below(4) > 0) options.key = absl::StrCat("k", Below(4));
    if (options.key.empty()) options.delay = SometimesATime();
    if (options.key.empty()) options.ttl = SometimesATime();
    if (GetParam() >= kFirstSeedWithFifos && Below(3) > 0) {
      options.priority = static_cast<wire::Priority>(wire::LOW + static_cast<int>(Below(4)));
      options.tenant = std::string(Below(3), 't');
    }
    const std::string label = absl::StrCat("m", sent_++);
    waiting_[options.key].push_back(label);
    Send(label, options);
  }

  void TakeOne() {
    Entry* entry = queue().Front();
    if (entry == nullptr) return;
    NoteEnded();
    const Labels& waiting = waiting_[entry->key()];
    EXPECT_THAT(waiting, ::testing::Contains(LabelOf(*entry)));
    if (!entry->key().empty() && !waiting.empty()) {
      EXPECT_EQ(LabelOf(*entry), waiting.front());
    }
    queue().Take(*entry);
    queue().CountStart(*entry);
    taken_.push_back(entry);
  }

  void AnswerOne() {
    if (taken_.empty()) return;
    std::swap(taken_[Below(taken_.size())], taken_.back());
    Entry& entry = *taken_.back();
    taken_.pop_back();
    const size_t choice = Below(10);
    if (choice < 6) return Acknowledge(entry);
    if (choice < 8) return Retry(entry, absl::Seconds(Below(10)));
    choice < 9 ? queue().GiveBack(entry) : queue().DeadLetter(entry, Report::EXHAUSTED);
  }

  void CancelOrRedrive(const std::string& label) {
    if (label == absl::StrCat("m", sent_)) return;
    Locate(label, [this](records::FoundMessage& found) {
      found.kind() == records::Kind::kDead ? void(queue().Redrive(found))
                                           : void(queue().Remove(found, Report::CANCELLED));
    });
  }

  void CommitAndRestart() {
    FinishJob();
    StartJob();
    taken_.clear();
    Restart();
  }

  void NoteEnded() {
    for (const auto& [label, state] : std::exchange(ended_, {})) {
      size_t found = 0;
      for (auto& [key, labels] : waiting_) found += std::erase(labels, label);
      EXPECT_EQ(found, label.starts_with("other") ? 0 : 1) << label << " has ended twice";
    }
  }

  Random choices_{static_cast<uint64_t>(GetParam())};
  size_t sent_ = 0;
  int others_ = 0;
  std::vector<Entry*> taken_;
};

TEST_P(QueueModelTest, EachMessageEndsOnceInTheOrderOfItsKey) {
  for (int step = 0; step < 800 && !HasFailure(); ++step) DoAnything();
  FinishEverything();
  for (const auto& [key, labels] : waiting_) EXPECT_THAT(labels, ::testing::IsEmpty()) << key;
  EXPECT_TRUE(queue().empty());
  EXPECT_THAT(alarms(), ::testing::IsEmpty());
  EXPECT_EQ(MessageRecords(), "");
  EXPECT_EQ(CountRecords(records::Kind::kFifo), 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, QueueModelTest, ::testing::Range(0, 3 * kFirstSeedWithFifos));

}  // namespace
}  // namespace waybill::core
