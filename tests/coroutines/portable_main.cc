// Usage: PROGRAM run | PROGRAM replay FILE
// The first runs the portable workflow to its end, and prints its journal. The second replays such a journal.
#include <iostream>
#include <string>
#include <vector>

#include "google/protobuf/wrappers.pb.h"
#include "tests/coroutines/portable_workflow.h"
#include "tests/coroutines/test_journal.h"
#include "waybill/testing/replay.h"

namespace waybill::test_support {
namespace {

// Always answers the newest open step, so that results do not come in the order of their steps.
absl::Status RunAndPrint() {
  TestJournal journal(PortableService());
  google::protobuf::StringValue input;
  input.set_value(std::string(50, 'x'));
  journal.Start(input);
  while (journal.failure().ok() && !journal.outcome().has_end()) {
    const uint32_t step = *journal.open_steps().rbegin();
    const wire::JournalEntry command = journal.entry(step);
    if (command.kind() == wire::JournalEntry::WAIT) {
      journal.Signal(command.method(), input);
    } else if (command.kind() == wire::JournalEntry::RUN) {
      journal.CallFunction(step);
    } else {
      journal.Finish(step, command.payload());
    }
  }
  if (!journal.failure().ok()) return journal.failure();
  if (journal.outcome().end().reply() != input.SerializeAsString())
    return absl::InternalError("it ended with " + journal.outcome().DebugString());
  std::cout << journal.Export();
  return absl::OkStatus();
}

}  // namespace
}  // namespace waybill::test_support

int main(int argc, char** argv) {
  namespace support = waybill::test_support;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const absl::Status status =
      arguments.size() == 2
          ? waybill::testing::ReplayJournals(support::PortableService(), arguments[1]).status()
          : support::RunAndPrint();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
