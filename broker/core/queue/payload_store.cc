#include "broker/core/queue/payload_store.h"

#include <string>
#include <string_view>

#include "broker/storage/records/reader.h"
#include "waybill/storage.pb.h"

namespace waybill::core {
namespace {

// A smaller payload costs less to copy than a record of its own does.
constexpr size_t kMinSeparateBytes = 1024;
constexpr size_t kMaxCopiedBytes = size_t{256} << 10;

std::string UseKey(records::Kind kind, const storage::PayloadReference& reference) {
  return records::Key(kind).Number(reference.id()).Number(reference.copy());
}

// Gives the keys to erase: the releases, and the payloads that have no use left. No use can appear later.
records::Page<std::string> ReadReleases(records::Reader& reader, const records::Range& range) {
  records::Page<std::string> page;
  uint64_t last_id = 0;
  page.next = reader.Scan(range, [&](std::string_view key, std::string_view /*value*/) {
    page.items.emplace_back(key);
    const uint64_t id = records::KeyReader(key).Number();
    if (std::exchange(last_id, id) == id) return 0;
    records::Range uses = records::Range::Under(records::Key(records::Kind::kPayloadUse).Number(id));
    uses.max_keys = 0;
    if (!reader.Scan(uses, [](std::string_view, std::string_view) { return 0; }))
      page.items.push_back(records::PayloadKey(id));
    return 0;
  });
  return page;
}

}  // namespace

void Payload::ExpectCopies(size_t copies) {
  shared_ |= copies > 1 && bytes_.size() >= kMinSeparateBytes && copies * bytes_.size() > kMaxCopiedBytes;
}

uint64_t PayloadStore::Write(const absl::Cord& bytes) {
  const uint64_t id = random_() | 1;
  effects_.Put(records::PayloadKey(id), std::string(bytes));
  return id;
}

records::QueuedMessage PayloadStore::Attach(wire::Message&& envelope, Payload& payload) {
  records::QueuedMessage message{records::EncodedMessage(std::move(envelope), payload.bytes_)};
  const bool is_stored = message.envelope().rule() == wire::PERSISTENT;
  if (is_stored || !payload.from_client_) message.needed_commit = effects_.next_commit;
  if (!payload.shared_ || !is_stored) return message;
  if (payload.id_ == 0) payload.id_ = Write(payload.bytes_);
  storage::PayloadReference& reference = *message.state.mutable_payload();
  reference.set_id(payload.id_);
  reference.set_copy(++payload.uses_);
  reference.set_size(payload.bytes_.size());
  effects_.Put(UseKey(records::Kind::kPayloadUse, reference), "");
  return message;
}

void PayloadStore::Separate(records::QueuedMessage& message) {
  const absl::Cord& bytes = message.content.payload();
  if (message.state.has_payload() || bytes.size() < kMinSeparateBytes) return;
  message.state.mutable_payload()->set_id(Write(bytes));
  message.state.mutable_payload()->set_size(bytes.size());
}

void PayloadStore::Release(records::QueuedMessage& message) {
  if (!message.state.has_payload()) return;
  const storage::PayloadReference& reference = message.state.payload();
  if (reference.copy() == 0) {
    effects_.Erase(records::PayloadKey(reference.id()));
  } else {
    effects_.Erase(UseKey(records::Kind::kPayloadUse, reference));
    std::string release = UseKey(records::Kind::kPayloadRelease, reference);
    releases_.MarkUnread(release);
    effects_.Put(std::move(release), "");
    Schedule();
  }
  message.state.clear_payload();
}

void PayloadStore::Step(Wakeup& /*wakeup*/) {
  if (!releases_.can_read()) return;
  effects_.ReadThen(
      lifetime(),
      [range = releases_.BeginRead()](records::Reader& reader) { return ReadReleases(reader, range); },
      [this](records::Page<std::string>& page) {
        for (std::string& key : page.items) effects_.Erase(std::move(key));
        releases_.EndRead(page.next);
        Schedule();
      });
}

}  // namespace waybill::core
