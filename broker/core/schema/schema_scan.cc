#include "broker/core/schema/schema_scan.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "broker/core/queue/entry.h"
#include "broker/core/queue/queue.h"
#include "broker/core/queue/queue_id.h"
#include "broker/core/schema/stored_values.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/message_reader.h"

namespace waybill::core {

struct SchemaScan::Page {
  std::vector<records::FoundMessage> messages;
  std::vector<records::StoreValue<wire::State>> states;
  std::vector<records::StoreValue<storage::Retained>> results;
  std::vector<StoredValues> runs;
  std::vector<StoredValues> stream_items;
  Position next;
};

SchemaScan::SchemaScan(const Deps& deps, const Address& address, std::unique_ptr<SchemaComparison> comparison)
    : deps_(deps),
      address_(address),
      application_(address.application()),
      node_(address.node()),
      comparison_(std::move(comparison)),
      queues_{"partition/" + application_ + "/", application_ + "@", "events/", "results/", "replies/"} {
  using records::Kind;
  if (node_.empty() || node_ == deps.settings.node) {
    queues_.push_back(application_ + '\0');
    queues_.push_back(QueueId::ForOverflow(application_).name + '\0');
    prefixes_.push_back(records::StateKey(application_, ""));
    prefixes_.push_back(records::Prefix(Kind::kReplyChunk));
  }
  // In the order in which a message moves, so that one that moves meanwhile is seen again, not missed.
  for (const Kind kind :
       {Kind::kDelayed, Kind::kSegment, Kind::kParked, Kind::kRetrying, Kind::kShipped, Kind::kDead}) {
    for (const std::string& queue : queues_) prefixes_.push_back(records::Prefix(kind) + queue);
  }
  prefixes_.push_back(records::Prefix(Kind::kResult));
  prefixes_.push_back(records::Prefix(Kind::kRun));
}

std::string SchemaScan::Encode(const Position& position) const {
  if (position.stage > prefixes_.size()) return "";
  return records::EncodeNumber(position.stage) + records::EncodeNumber(position.after) + position.key;
}

std::optional<SchemaScan::Position> SchemaScan::Decode(const std::string& cursor) const {
  constexpr size_t kNumberBytes = 8;
  if (cursor.empty()) return Position();
  if (cursor.size() < 2 * kNumberBytes) return std::nullopt;
  Position position{records::NumberAt(cursor),
                    records::NumberAt(std::string_view(cursor).substr(kNumberBytes)),
                    cursor.substr(2 * kNumberBytes)};
  const bool fits = position.stage == prefixes_.size() ||
                    (position.stage < prefixes_.size() &&
                     (position.key.empty() || position.key.starts_with(prefixes_[position.stage])));
  return fits ? std::optional(std::move(position)) : std::nullopt;
}

absl::Status SchemaScan::ReadPage(const std::shared_ptr<SchemaScan>& scan, const std::string& cursor,
                                  OnPage then) {
  const std::optional<Position> from = scan->Decode(cursor);
  if (!from) return absl::InvalidArgumentError("the cursor does not belong to this request");
  scan->deps_.effects.ReadThen(
      scan,
      [scope = Scope{scan->prefixes_, scan->address_, scan->deps_.settings.node, scan->deps_.now},
       from = *from](records::MessageReader& reader) { return Read(reader, scope, from); },
      [&self = *scan, then = std::move(then)](Page& page) {
        wire::SchemaFindings findings;
        self.CheckPage(page, findings);
        const bool is_in_memory = page.next.stage == self.prefixes_.size();
        then(findings, self.Encode(is_in_memory ? self.CheckTransients(page.next, findings) : page.next));
      });
  return absl::OkStatus();
}

SchemaScan::Page SchemaScan::Read(records::MessageReader& reader, const Scope& scope, Position from) {
  const std::vector<std::string>& prefixes = scope.prefixes;
  Page page;
  page.next = std::move(from);
  const auto take = [&page](auto read, auto& items) {
    items = std::move(read.items);
    page.next =
        read.next ? Position{page.next.stage, 0, *std::move(read.next)} : Position{page.next.stage + 1};
    return items.empty() && page.next.key.empty();
  };
  for (bool is_empty = true; is_empty && page.next.stage < prefixes.size();) {
    const std::string& prefix = prefixes[page.next.stage];
    const records::Range range{.begin = std::max(prefix, page.next.key), .end = records::PrefixEnd(prefix)};
    if (records::KindOf(prefix) == records::Kind::kState) {
      is_empty = take(reader.GetPage<wire::State>(range), page.states);
    } else if (records::KindOf(prefix) == records::Kind::kResult) {
      is_empty = take(reader.GetPage<storage::Retained>(range), page.results);
    } else if (records::KindOf(prefix) == records::Kind::kRun) {
      is_empty = take(ReadJournalValues(reader, range, scope.address, scope.node), page.runs);
    } else if (records::KindOf(prefix) == records::Kind::kReplyChunk) {
      const std::string application(scope.address.application());
      is_empty = take(ReadStreamValues(reader, range, application, scope.now), page.stream_items);
    } else {
      is_empty = take(reader.ReadMessages(range), page.messages);
    }
  }
  return page;
}

void SchemaScan::CheckPage(Page& page, wire::SchemaFindings& findings) const {
  for (const records::FoundMessage& found : page.messages)
    CheckMessage(found.message, found.kind() == records::Kind::kDead, findings);
  for (records::StoreValue<wire::State>& stored : page.states) {
    if (const wire::State* state = stored.Current(deps_.effects.writes))
      Count(comparison_->InState(*state), admin::SchemaFinding::STATES, findings);
  }
  for (const StoredValues& run : page.runs)
    Count(comparison_->InValues(run), admin::SchemaFinding::RUNS, findings);
  for (const StoredValues& item : page.stream_items)
    Count(comparison_->InValues(item), admin::SchemaFinding::REPLY_STREAMS, findings);
  Count(comparison_->unchecked(), admin::SchemaFinding::NOTHING, findings);
  for (records::StoreValue<storage::Retained>& stored : page.results) {
    const storage::Retained* kept = stored.Current(deps_.effects.writes);
    if (kept == nullptr || kept->result().payload().empty()) continue;
    const Millis written_at = deps_.now.wall - (deps_.now.steady - kept->written_steady_ms());
    Count(comparison_->InResult(kept->result(), written_at), admin::SchemaFinding::RESULTS, findings);
  }
}

SchemaScan::Position SchemaScan::CheckTransients(const Position& from, wire::SchemaFindings& findings) const {
  constexpr size_t kMaxWeight = 4 * kMiB;
  size_t weight = 0;
  const QueueRegistry::Queues& all = deps_.queues.all();
  for (auto next = all.lower_bound(from.key); next != all.end(); ++next) {
    const Queue& queue = *next->second;
    uint64_t after = queue.name() == from.key ? from.after : 0;
    const auto is_wanted = [&](const std::string& start) { return (queue.name() + '\0').starts_with(start); };
    if (queue.entries().NextTransient(after) == nullptr || std::ranges::none_of(queues_, is_wanted)) continue;
    while (const Entry* entry = queue.entries().NextTransient(after)) {
      if (weight >= kMaxWeight) return {from.stage, after, queue.name()};
      CheckMessage(*entry, /*is_dead=*/false, findings);
      weight += entry->weight;
      after = entry->position();
    }
  }
  return {from.stage + 1};
}

bool SchemaScan::IsForApplication(const wire::Message& envelope) const {
  const auto matches = [&](const std::string& text) {
    const Address address(text);
    return address.application() == application_ &&
           (node_.empty() || address.node().empty() || address.node() == node_);
  };
  return matches(envelope.destination()) || std::ranges::any_of(envelope.subscribers(), matches);
}

void SchemaScan::CheckMessage(const records::QueuedMessage& message, bool is_dead,
                              wire::SchemaFindings& findings) const {
  const wire::Message& envelope = message.envelope();
  if (envelope.carries_result()) {
    if (wire::Result result; result.ParseFromString(std::string(message.content.payload())))
      Count(comparison_->InResult(result, envelope.accepted_at_ms()), admin::SchemaFinding::RESULTS,
            findings);
    return;
  }
  if (envelope.method().empty() || !IsForApplication(envelope)) return;
  if (message.state.suspension() == storage::StoredMessage::STARTED_RUN)
    Count(comparison_->InRun(envelope.method(), envelope.accepted_at_ms()), admin::SchemaFinding::RUNS,
          findings);
  auto affected =
      envelope.due_at_ms() > deps_.now.wall ? admin::SchemaFinding::DELAYED : admin::SchemaFinding::QUEUED;
  if (is_dead) affected = admin::SchemaFinding::DEAD;
  // An admin's edit has encoded the payload anew.
  const Millis written_at = std::max(envelope.accepted_at_ms(), envelope.edit().at_ms());
  Count(comparison_->InMessage(envelope.method(), std::string(message.content.payload()), written_at),
        affected, findings);
}

void SchemaScan::Count(const Changes& changes, admin::SchemaFinding::Affected affected,
                       wire::SchemaFindings& findings) const {
  for (const std::string& change : changes) findings.Add(change, affected, 1, deps_.settings.node);
}

}  // namespace waybill::core
