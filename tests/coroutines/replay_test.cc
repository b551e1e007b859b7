// waybill::testing::ReplayJournals(), on journals from a real broker.
#include "waybill/testing/replay.h"

#include "tests/coroutines/host_fixture.h"
#include "tests/coroutines/test_journal.h"
#include "tests/support/scratch_folder.h"

// NOLINTBEGIN(performance-unnecessary-value-param): a coroutine needs its own copy.
namespace flows {
namespace {

using waybill::testing::ReplayJournals;

class ReplayTest : public ::testing::Test, protected Deployment {
 protected:
  // Runs that have completed, failed and been terminated, and one that still waits.
  std::string ExportFourRuns() {
    Deploy(Ship);
    for (const char* key : {"completed", "terminated", "waiting"}) Start(key, "apples");
    Start("failed", "bad");
    broker.Settle();
    EXPECT_EQ(proxy.Note(JobOf("completed")), absl::OkStatus());
    broker.Advance(absl::Hours(1));
    waybill::wire::RunChange change;
    change.set_application("Flows");
    change.set_action(waybill::wire::RunChange::TERMINATE);
    change.add_runs()->set_key("terminated");
    EXPECT_EQ(broker.admin().ChangeRuns(change).status(), absl::OkStatus());
    broker.Settle();
    std::string lines;
    for (const char* key : {"completed", "terminated", "waiting", "failed"})
      lines += waybill::test_support::ExportLine(broker.admin().GetJournal(Select(key)).value());
    return folder_.Write("journals.jsonl", lines);
  }

  std::string ProblemOf(const std::string& path) const {
    return std::string(ReplayJournals(next_, path).status().message());
  }

  waybill::test_support::ScratchFolder folder_;
  Flows next_;
};

TEST_F(ReplayTest, TheSameCodeMatches) {
  next_.main = Ship;
  const absl::StatusOr<size_t> replayed = ReplayJournals(next_, ExportFourRuns());
  ASSERT_EQ(replayed.status(), absl::OkStatus());
  EXPECT_EQ(*replayed, 4U);
}

TEST_F(ReplayTest, NamesEachRunThatNewCodeWouldHold) {
  next_.main = [](Workflow& flow, Job job) -> Task<Job> {
    absl::StatusOr<Job> shipped = co_await Ship(flow, job);
    if (shipped.ok()) flow.Send("Work", WorkMethods::kTell, job);
    co_return shipped;
  };
  EXPECT_THAT(
      ProblemOf(ExportFourRuns()),
      ::testing::MatchesRegex("1 of 4 runs would be held:\nflows.Flows/Main \"completed\": .* at step "
                              "[0-9]+: .* but the code has send flows.Work/Tell to Work"));
}

TEST_F(ReplayTest, AFileThatChecksNothingIsAnError) {
  EXPECT_THAT(ProblemOf(folder_.PathOf("none")), HasSubstr("cannot read"));
  EXPECT_THAT(ProblemOf(folder_.Write("empty", "\n")), HasSubstr("has no run of flows.Flows"));
  EXPECT_THAT(ProblemOf(folder_.Write("other", "\n{\"id\": 1}\n")), HasSubstr("other:2: not a line of"));
  const char* no_start = R"({"run": {"method": "flows.Flows/Main"}, "entries": [{"kind": "RESULT"}]})";
  EXPECT_THAT(ProblemOf(folder_.Write("cut", no_start)), HasSubstr("a journal must have one start"));
}

}  // namespace
}  // namespace flows
// NOLINTEND(performance-unnecessary-value-param)
