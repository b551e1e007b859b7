#include "broker/core/schema/stored_values.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "broker/core/calls/reply_store.h"
#include "broker/storage/records/journal.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reply_keys.h"
#include "rpc/wire/ids.h"
#include "waybill/storage.pb.h"

namespace waybill::core {
namespace {

bool Names(const Address& wanted, std::string_view application, std::string_view node) {
  return application == wanted.application() &&
         (wanted.node().empty() || node.empty() || node == wanted.node());
}

StoredValues ValuesOfRun(const records::JournalEntries& journal, const wire::RunReport& run, bool is_own,
                         const Address& application) {
  using enum StoredValue::Kind;
  StoredValues values;
  for (const wire::JournalEntry& entry : journal) {
    const auto add = [&](StoredValue::Kind kind, const std::string& name) {
      values.push_back({kind, name, entry.payload(), entry.at_ms(), entry.at_ms()});
    };
    // The first input is also that of the call which has started the run, and is checked there.
    if (entry.kind() == wire::JournalEntry::START && is_own && run.restarts() > 0)
      add(kRequest, entry.method());
    if (entry.kind() != wire::JournalEntry::RESULT || entry.has_error() ||
        std::cmp_greater_equal(entry.step(), journal.size()))
      continue;
    const wire::JournalEntry& command = journal[static_cast<int>(entry.step())];
    if (command.kind() == wire::JournalEntry::CALL && !command.method().empty()) {
      const Address callee(command.address());
      if (is_own || Names(application, callee.application(), callee.node())) add(kReply, command.method());
    } else if (is_own && !command.result_type().empty()) {
      add(kStepResult, command.result_type());
    }
  }
  return values;
}

// What all replies of a stream share. Nothing if it is another application's.
std::optional<StoredValue> DescribeStream(records::MessageReader& reader, const wire::Id& call,
                                          const std::string& application, Now now) {
  const ReplyStore::Found found = ReplyStore::Read(reader, call);
  const storage::ReplyStream* stream = reader.Peek(found.stream);
  if (stream == nullptr || stream->application() != application) return std::nullopt;
  const storage::Retained* end = reader.Peek(found.end);
  const Millis latest = end == nullptr ? now.wall : now.wall - (now.steady - end->written_steady_ms());
  Millis earliest = latest;
  for (const records::FoundMessage& copy : reader.Locate(call, /*with_payloads=*/false))
    earliest = std::min<Millis>(earliest, copy.message.envelope().accepted_at_ms());
  return StoredValue{.name = stream->method(), .earliest = earliest, .latest = latest};
}

}  // namespace

records::Page<StoredValues> ReadJournalValues(records::Reader& reader, const records::Range& range,
                                              const Address& application, const std::string& node) {
  records::Page<StoredValues> page;
  page.next = reader.Scan(range, [&](std::string_view key, std::string_view bytes) -> size_t {
    storage::WorkflowRun record;
    if (!records::ParseValue(bytes, record)) return bytes.size();
    const wire::RunReport& run = record.report();
    const records::JournalPage journal = records::ReadJournal(reader, {run.run(), 0, run.entries()});
    const bool is_own = Names(application, records::QueueOf(key), node);
    page.items.push_back(ValuesOfRun(journal.entries, run, is_own, application));
    return bytes.size() + journal.bytes;
  });
  return page;
}

records::Page<StoredValues> ReadStreamValues(records::MessageReader& reader, const records::Range& range,
                                             const std::string& application, Now now) {
  records::Page<StoredValues> page;
  wire::Id last_call;
  std::optional<StoredValue> stream;
  page.next = reader.Scan(range, [&](std::string_view key, std::string_view bytes) -> size_t {
    if (wire::Id call = records::CallOfReplyKey(key); !wire::SameId(call, last_call)) {
      stream = DescribeStream(reader, call, application, now);
      last_call = std::move(call);
    }
    if (storage::ReplyChunk chunk; stream && records::ParseValue(bytes, chunk)) {
      for (std::string& item : *chunk.mutable_items())
        page.items.emplace_back(1, *stream).front().bytes = std::move(item);
    }
    return bytes.size();
  });
  return page;
}

}  // namespace waybill::core
