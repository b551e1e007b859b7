#include "tests/simulation/disk_checks.h"

#include <map>
#include <set>

#include "broker/storage/records/fifo_position.h"
#include "broker/storage/records/message_reader.h"
#include "broker/storage/records/run_keys.h"
#include "rpc/wire/names.h"
#include "tests/simulation/call.h"

namespace waybill::simulation {
namespace {

using records::Kind;

std::vector<records::FoundMessage> FoundUnder(const store::Reader& disk, const std::string& prefix) {
  records::PayloadCache payloads;
  return records::MessageReader(disk, payloads).ReadMessages(records::Range::Under(prefix)).items;
}

std::vector<std::pair<std::string, std::string>> RecordsOf(const store::Reader& disk, Kind kind) {
  return records::ReadValues(disk, records::Range::Under(records::Prefix(kind))).value().items;
}

// Only the ledger and dead letters may remain.
std::set<std::string> NeededLocations(const store::Reader& disk, std::set<std::string>& payloads) {
  std::set<std::string> locations;
  for (const std::string& prefix : {records::Prefix(Kind::kDead), records::Prefix(Kind::kSegment, kLedger)}) {
    for (const records::FoundMessage& found : FoundUnder(disk, prefix)) {
      locations.insert(found.location);
      if (found.segment) locations.insert(found.segment->contents->location);
      if (found.message.state.has_payload())
        payloads.insert(records::PayloadKey(found.message.state.payload().id()));
    }
  }
  for (const auto& [location, page] : RecordsOf(disk, Kind::kHistory)) locations.insert(location);
  return locations;
}

void CheckLeftovers(const store::Reader& disk, bool all_lapsed, std::vector<std::string>& problems) {
  std::set<std::string> payloads;
  const std::set<std::string> locations = NeededLocations(disk, payloads);
  const auto expect = [&](std::initializer_list<Kind> kinds, auto is_needed) {
    for (const Kind kind : kinds) {
      for (const auto& [key, value] : RecordsOf(disk, kind)) {
        if (!is_needed(key)) problems.push_back("is left with " + wire::Quoted(key));
      }
    }
  };
  const auto never = [](const std::string& /*key*/) { return false; };
  expect({Kind::kParked, Kind::kRetrying, Kind::kRetryTime, Kind::kDelayed, Kind::kShipped, Kind::kBlockedKey,
          Kind::kRunnableKey, Kind::kPayloadRelease, Kind::kSparseSegment, Kind::kDebounced, Kind::kRun,
          Kind::kHeldRun, Kind::kStaged},
         never);
  expect({Kind::kDead}, [&](const std::string& key) { return locations.contains(key); });
  expect({Kind::kSegment, Kind::kSegmentState},
         [&](const std::string& key) { return locations.contains(records::WithKind(Kind::kSegment, key)); });
  expect({Kind::kLocator}, [&](const std::string& key) { return locations.contains(key.substr(17)); });
  expect({Kind::kSearchIndex}, [&](const std::string& key) { return locations.contains(key.substr(1)); });
  expect({Kind::kExpiry},
         [&](const std::string& key) { return locations.contains(key.substr(key.find('\0') + 9)); });
  expect({Kind::kPayload, Kind::kPayloadUse}, [&](const std::string& key) {
    return payloads.contains(records::WithKind(Kind::kPayload, key.substr(0, 9)));
  });
  expect({Kind::kAges}, [](const std::string& key) { return records::QueueOf(key) == kLedger; });
  if (!all_lapsed) return;
  expect({Kind::kReplyStream, Kind::kReplyChunk, Kind::kReplyEnd, Kind::kReplyRoute, Kind::kUnreadStreams,
          Kind::kReadStreams},
         never);
  expect({Kind::kHistory, Kind::kHistoryPage, Kind::kFirstCall, Kind::kFirstCallAges, Kind::kFetchedResults,
          Kind::kUnfetchedResults, Kind::kTrimmedResults, Kind::kEndedSaga, Kind::kEndedSagaAges,
          Kind::kEndedRun, Kind::kEndedRunAges, Kind::kJournal, Kind::kRunResult, Kind::kRunResultAges},
         never);
}

// Each dead letter must be found by its correlation id, which is its call's index.
void CheckSearchIndexes(const store::Reader& disk, std::vector<std::string>& problems) {
  records::PayloadCache payloads;
  records::MessageReader reader(disk, payloads);
  for (const records::FoundMessage& letter : FoundUnder(disk, records::Prefix(Kind::kDead))) {
    const records::SearchTerm term{records::SearchTerm::Field::kCorrelation,
                                   letter.message.envelope().correlation()};
    if (term.value.empty()) continue;
    const std::string& list = letter.segment ? letter.segment->contents->location : letter.location;
    bool is_found = false;
    for (const records::SearchHit& hit :
         reader.Search(records::Range::Under(records::SearchIndexKey(list)), term).items)
      is_found |= std::ranges::count(hit.messages, letter.location, &records::FoundMessage::location) == 1;
    if (!is_found) problems.push_back("cannot find the dead letter " + wire::Quoted(letter.location));
  }
}

// Only dead letters keep a FIFO.
void CheckFifos(const store::Reader& disk, std::vector<std::string>& problems) {
  std::map<std::string, uint64_t> found;
  for (const records::FoundMessage& letter : FoundUnder(disk, records::Prefix(Kind::kDead))) {
    if (const uint32_t fifo = records::FifoOf(letter.message.position()))
      ++found[records::FifoKey(letter.queue(), fifo)];
  }
  std::map<std::string, uint64_t> counted;
  for (const auto& [key, value] : RecordsOf(disk, Kind::kFifo)) {
    storage::Fifo fifo;
    fifo.ParseFromString(value);
    counted[key] = fifo.dead() + fifo.messages();
  }
  if (found != counted) problems.emplace_back("has miscounted its FIFOs");
}

// Every journal belongs to an ended run, and is whole.
void CheckJournals(const store::Reader& disk, std::vector<std::string>& problems) {
  std::set<std::string> expected;
  for (const auto& [key, value] : RecordsOf(disk, Kind::kEndedRun)) {
    storage::Retained ended;
    ended.ParseFromString(value);
    for (uint32_t entry = 0; entry < ended.ended_run().entries(); ++entry)
      expected.insert(records::JournalKey(ended.ended_run().run(), entry));
  }
  for (const auto& [key, value] : RecordsOf(disk, Kind::kJournal)) {
    if (expected.erase(key) == 0) problems.push_back("is left with " + wire::Quoted(key));
  }
  if (!expected.empty()) problems.push_back("lacks " + wire::Quoted(*expected.begin()));
}

uint64_t ChunkBytes(const std::string& value) {
  storage::ReplyChunk chunk;
  chunk.ParseFromString(value);
  return chunk.end_bytes() - chunk.begin_bytes();
}

void CheckCounters(const store::Reader& disk, std::vector<std::string>& problems) {
  for (const auto& [key, value] : RecordsOf(disk, Kind::kQueue)) {
    const std::string name(records::QueueOf(key));
    storage::Queue queue;
    queue.ParseFromString(value);
    const std::vector<records::FoundMessage> dead = FoundUnder(disk, records::Prefix(Kind::kDead, name));
    const auto unseen = std::ranges::count(dead, admin::MessageReport::UNSEEN,
                                           [](const auto& found) { return found.message.state.reason(); });
    if (queue.messages() != FoundUnder(disk, records::Prefix(Kind::kSegment, name)).size() ||
        queue.delayed() != 0 || queue.unplaced() != 0 || queue.blocked_keys() != 0 ||
        queue.run_messages() != 0 || queue.run_bytes() != 0 || queue.open_runs() != 0 ||
        queue.held_runs() != 0 || queue.dead() != dead.size() || std::cmp_not_equal(queue.unseen(), unseen)) {
      problems.push_back("has miscounted the queue " + name);
    }
    if (!queue.node().empty() && dead.empty()) problems.push_back("has not freed the queue " + name);
  }
  for (const auto& [key, total] : RecordsOf(disk, Kind::kRetainedBytes)) {
    uint64_t sum = 0;
    const Kind index = records::KindOf(key.substr(1));
    for (const auto& [entry, size] : RecordsOf(disk, index))
      sum += index == Kind::kReplyChunk ? ChunkBytes(size) : records::NumberAt(size);
    if (sum != records::NumberAt(total)) problems.push_back("has miscounted the index " + key.substr(1));
  }
}

}  // namespace

std::vector<wire::Message> MessagesUnder(const store::Reader& disk, const std::string& prefix) {
  std::vector<wire::Message> messages;
  for (const records::FoundMessage& found : FoundUnder(disk, prefix))
    messages.push_back(found.message.content.ToMessage());
  return messages;
}

bool HasBlockedKey(const store::Reader& disk) { return !RecordsOf(disk, Kind::kBlockedKey).empty(); }

std::vector<std::string> CheckDiskAtRest(const store::Reader& disk, bool all_lapsed) {
  std::vector<std::string> problems;
  CheckLeftovers(disk, all_lapsed, problems);
  CheckCounters(disk, problems);
  CheckSearchIndexes(disk, problems);
  CheckFifos(disk, problems);
  CheckJournals(disk, problems);
  return problems;
}

}  // namespace waybill::simulation
