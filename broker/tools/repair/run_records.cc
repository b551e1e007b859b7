#include "broker/tools/repair/run_records.h"

#include <optional>
#include <string_view>

#include "broker/storage/records/run_keys.h"
#include "waybill/partition.pb.h"
#include "waybill/storage.pb.h"

namespace waybill::repair {
namespace {

void CopyJournal(DamagedStore& source, StoreWriter& target, const wire::RunReport& run) {
  for (uint32_t entry = 0; entry < run.entries(); ++entry) {
    const std::string key = records::JournalKey(run.run(), entry);
    const std::optional<std::string> bytes = source.GetBytes(key);
    if (bytes && source.Parse<wire::JournalEntry>(key, *bytes)) target.Put(key, *bytes);
  }
}

}  // namespace

CopiedRuns CopyOpenRuns(DamagedStore& source, StoreWriter& target, const std::string& application) {
  CopiedRuns copied;
  source.Scan(
      records::Prefix(records::Kind::kRun, application), [&](std::string_view key, std::string_view bytes) {
        const std::optional<storage::WorkflowRun> run = source.Parse<storage::WorkflowRun>(key, bytes);
        if (!run) return;
        target.Put(key, bytes);
        for (const auto& caller : run->callers()) copied.suspended.insert(caller.position());
        for (const auto& input : run->waiting()) copied.suspended.insert(input.position());
        for (const auto& start : run->next_starts()) copied.suspended.insert(start.position());
        if (run->report().run() == 0) return;
        ++copied.open;
        CopyJournal(source, target, run->report());
        if (run->report().state() != wire::RunReport::HELD) return;
        ++copied.held;
        target.Put(records::WithKind(records::Kind::kHeldRun, key), "");
      });
  return copied;
}

void CopyJournalsOfEndedRuns(DamagedStore& source, StoreWriter& target) {
  source.Scan(records::Prefix(records::Kind::kEndedRun), [&](std::string_view key, std::string_view bytes) {
    if (const std::optional<storage::Retained> ended = source.Parse<storage::Retained>(key, bytes))
      CopyJournal(source, target, ended->ended_run());
  });
}

void CopyStagedItems(DamagedStore& source, StoreWriter& target) {
  source.Scan(records::Prefix(records::Kind::kStaged), [&](std::string_view key, std::string_view bytes) {
    const std::optional<storage::MovedItem> item = source.Parse<storage::MovedItem>(key, bytes);
    if (!item) return;
    target.Put(key, bytes);
    CopyJournal(source, target, item->run().record().report());
  });
}

}  // namespace waybill::repair
