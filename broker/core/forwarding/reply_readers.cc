#include "broker/core/forwarding/reply_readers.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "broker/core/queue/queue.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reply_keys.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/reply_cursor.h"
#include "waybill/address.h"
#include "waybill/wire_id.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxReadsPerConnection = 10'000;
constexpr size_t kMaxReadsPerJob = 256;
constexpr size_t kMaxReadBytesPerJob = 8 * kMiB;

absl::Status RepliesLost() {
  return absl::DataLossError("the broker's store has lost replies of the call to damage");
}

// Adds the replies that follow `after`, up to a gap. Returns where the first of their chunks begins.
uint64_t TakeItems(std::vector<records::StoreValue<storage::ReplyChunk>>& chunks,
                   const store::Batch& gathered, uint64_t after, wire::ReplyPage& page) {
  uint64_t begin_bytes = 0;
  for (records::StoreValue<storage::ReplyChunk>& found : chunks) {
    storage::ReplyChunk* chunk = found.Current(gathered);
    const uint64_t wanted = records::LastItemOf(found.key()) - after;
    if (chunk == nullptr || std::cmp_greater(wanted, chunk->items_size())) break;
    if (page.items().empty()) begin_bytes = chunk->begin_bytes();
    for (int i = chunk->items_size() - static_cast<int>(wanted); i < chunk->items_size(); ++i)
      page.add_items(std::move(*chunk->mutable_items(i)));
    after += wanted;
  }
  return begin_bytes;
}

}  // namespace

void ReplyReaders::Read(ConnectionId connection, const wire::ReplyRead& request, CallerFilter callers,
                        const AdminResponder& responder) {
  if (const absl::Status valid = wire::CheckName("node", request.id().node()); !valid.ok())
    return responder.Fail(valid);
  size_t& open = reads_of_[connection];
  if (open >= kMaxReadsPerConnection)
    return responder.Fail(absl::ResourceExhaustedError("the connection reads too many streams at once"));
  ++open;
  const Millis deadline = deps_.now.steady + std::min(request.wait_ms(), wire::kMaxPollWaitMs);
  reads_.emplace(++last_serial_, OpenRead{connection, request, std::move(callers), responder, deadline});
  to_look_up_.push_back(last_serial_);
  Schedule();
}

void ReplyReaders::OnStreamChanged(const MessageId& call) {
  for (auto next = waiting_.lower_bound({call, 0}); next != waiting_.end() && next->first == call;
       next = waiting_.erase(next)) {
    deadlines_.erase({reads_.at(next->second).deadline, next->second});
    to_look_up_.push_back(next->second);
    Schedule();
  }
}

void ReplyReaders::Step(Wakeup& wakeup) {
  while (!deadlines_.empty() && deadlines_.begin()->first <= deps_.now.steady) {
    const uint64_t serial = deadlines_.extract(deadlines_.begin()).value().second;
    waiting_.erase({FromWire(reads_.at(serial).request.id()), serial});
    wire::ReplyPage page;
    page.set_found(true);
    Finish(serial, std::move(page));
  }
  if (!deadlines_.empty()) wakeup.AtSteady(deadlines_.begin()->first);
  if (!reading_ && !to_look_up_.empty()) StartLookups();
}

void ReplyReaders::StartLookups() {
  reading_ = true;
  std::vector<wire::ReplyRead> requests;
  for (size_t i = 0; i < std::min(to_look_up_.size(), kMaxReadsPerJob); ++i)
    requests.push_back(reads_.at(to_look_up_[i]).request);
  deps_.effects.ReadThen(
      lifetime(),
      [requests = std::move(requests)](records::MessageReader& reader) {
        std::vector<Lookup> lookups;
        for (size_t bytes = 0; lookups.size() < requests.size() && bytes < kMaxReadBytesPerJob;)
          lookups.push_back(LookUp(reader, requests[lookups.size()], bytes));
        return lookups;
      },
      [this](std::vector<Lookup>& lookups) {
        for (Lookup& lookup : lookups) {
          const uint64_t serial = to_look_up_.front();
          to_look_up_.pop_front();
          OnLookup(serial, lookup);
        }
        reading_ = false;
        Schedule();
      });
}

ReplyReaders::Lookup ReplyReaders::LookUp(records::MessageReader& reader, const wire::ReplyRead& request,
                                          size_t& bytes) {
  using records::Kind;
  const wire::Id& call = request.id();
  Lookup lookup{ReplyStore::Read(reader, call)};
  const storage::ReplyStream* stream = reader.Peek(lookup.found.stream);
  if (stream != nullptr && request.after() < stream->items() && request.after() >= stream->dropped_items()) {
    const records::Range range{.begin = records::ReplyChunkKey(call, request.after() + 1),
                               .end = records::PrefixEnd(records::ReplyKey(Kind::kReplyChunk, call)),
                               .max_bytes = wire::kPollPageBytes};
    lookup.chunks = reader.GetPage<storage::ReplyChunk>(range).items;
    for (const auto& chunk : lookup.chunks) {
      if (const storage::ReplyChunk* value = reader.Peek(chunk))
        bytes += value->end_bytes() - value->begin_bytes();
    }
  }
  // A call that has failed may be back in its queue.
  const storage::Retained* end = reader.Peek(lookup.found.end);
  if (end == nullptr ? stream != nullptr : end->has_result() && !end->result().has_error()) return lookup;
  lookup.copies = reader.Locate(call, /*with_payloads=*/false);
  for (const Kind kind : {Kind::kResult, Kind::kReplyRoute})
    lookup.result_and_route.push_back(reader.Get<storage::Retained>(records::ReplyKey(kind, call)));
  return lookup;
}

bool ReplyReaders::HasChanged(Lookup& lookup) const {
  const auto is_written = [&](const auto& value) { return deps_.effects.writes.contains(value.key()); };
  const auto has_moved = [&](records::FoundMessage& copy) { return !deps_.locator.IsCurrent(copy); };
  return is_written(lookup.found.stream) || is_written(lookup.found.end) ||
         std::ranges::any_of(lookup.result_and_route, is_written) ||
         std::ranges::any_of(lookup.copies, has_moved);
}

const records::FoundMessage* ReplyReaders::OpenCopy(const Lookup& lookup) {
  const auto open = std::ranges::find_if(lookup.copies, [](const records::FoundMessage& copy) {
    return copy.place != records::Place::kHistory && copy.kind() != records::Kind::kDead;
  });
  return open == lookup.copies.end() ? nullptr : &*open;
}

bool ReplyReaders::LeavesNode(const records::FoundMessage& copy) const {
  const absl::StatusOr<Queue*> queue = deps_.locator.QueueOf(copy);
  return !queue.ok() || (*queue)->id().leaves_node();
}

absl::Status ReplyReaders::CheckAccess(const OpenRead& read, Lookup& lookup) const {
  const store::Batch& gathered = deps_.effects.writes;
  std::vector<std::string> callers;
  if (const auto* stream = lookup.found.stream.Current(gathered)) callers.push_back(stream->caller());
  if (const auto* end = lookup.found.end.Current(gathered)) callers.push_back(end->caller());
  for (auto& found : lookup.result_and_route) {
    if (const storage::Retained* kept = found.Current(gathered))
      callers.push_back(kept->has_result() ? kept->result().caller() : kept->caller());
  }
  for (const records::FoundMessage& copy : lookup.copies) callers.push_back(copy.message.envelope().source());
  if (!std::ranges::all_of(callers, [&](const std::string& one) { return read.callers.Include(one); }))
    return OtherCallersMessage();
  if (!lookup.copies.empty() && !lookup.copies[0].message.envelope().stores_replies()) {
    return absl::FailedPreconditionError(
        "the message is not a persistent call of a streaming method, so it has no stored replies");
  }
  return absl::OkStatus();
}

void ReplyReaders::OnLookup(uint64_t serial, Lookup& lookup) {
  const OpenRead& read = reads_.at(serial);
  if (absl::Status allowed = CheckAccess(read, lookup); !allowed.ok()) return Finish(serial, allowed);
  const store::Batch& gathered = deps_.effects.writes;
  if (lookup.found.stream.IsDamaged(gathered) || lookup.found.end.IsDamaged(gathered))
    return Finish(serial, RepliesLost());
  const storage::Retained* end = lookup.found.end.Current(gathered);
  bool is_here = end != nullptr ? end->has_result() : lookup.found.stream.Current(gathered) != nullptr;
  if (const records::FoundMessage* open = OpenCopy(lookup)) is_here = !LeavesNode(*open);
  // Replies never change, so those that were read are good whatever else has happened.
  if ((lookup.chunks.empty() || !is_here) && HasChanged(lookup)) return to_look_up_.push_back(serial);
  if (!is_here) return Finish(serial, Redirect(lookup));

  absl::StatusOr<wire::ReplyPage> page = PageOf(read.request, lookup);
  if (!page.ok() || page->ended() || !page->items().empty()) return Finish(serial, std::move(page));
  waiting_.emplace(FromWire(read.request.id()), serial);
  deadlines_.emplace(read.deadline, serial);
}

wire::ReplyPage ReplyReaders::Redirect(Lookup& lookup) const {
  wire::ReplyPage page;
  if (const records::FoundMessage* open = OpenCopy(lookup)) {
    page.set_pending(true);
    page.add_nodes_to_ask(std::string(Address(open->message.envelope().destination()).node()));
  }
  for (auto& found : lookup.result_and_route) {
    const storage::Retained* kept = found.Current(deps_.effects.writes);
    if (kept == nullptr) continue;
    page.add_nodes_to_ask(kept->sent_to());
    if (records::KindOf(found.key()) != records::Kind::kResult) continue;
    if (!kept->has_result()) page.set_pending(true);
    if (kept->result().has_error()) *page.mutable_error() = kept->result().error();
  }
  return page;
}

absl::StatusOr<wire::ReplyPage> ReplyReaders::PageOf(const wire::ReplyRead& request, Lookup& lookup) {
  const store::Batch& gathered = deps_.effects.writes;
  const storage::ReplyStream* found = lookup.found.stream.Current(gathered);
  storage::ReplyStream stream = found == nullptr ? storage::ReplyStream() : *found;
  const storage::Retained* end = OpenCopy(lookup) == nullptr ? lookup.found.end.Current(gathered) : nullptr;
  const uint64_t after = request.after();
  if (after > stream.items() && (end == nullptr || !end->result().has_error())) {
    return absl::OutOfRangeError(
        absl::StrCat("the call has ", stream.items(), " stored replies, so none follows number ", after));
  }
  if (after < stream.dropped_items()) {
    return absl::OutOfRangeError(absl::StrCat("the call's replies up to number ", stream.dropped_items(),
                                              " have been erased to make room"));
  }
  wire::ReplyPage page;
  page.set_found(true);
  if (after >= stream.items() && end != nullptr) {
    page.set_ended(true);
    if (end->result().has_error()) *page.mutable_error() = end->result().error();
    if (!wire::IsPeek(request)) deps_.store.MarkRead(request.id(), *end);
    return page;
  }
  uint64_t read_bytes = stream.bytes();
  if (after < stream.items()) {
    read_bytes = TakeItems(lookup.chunks, gathered, after, page);
    if (page.items().empty()) return RepliesLost();
    page.set_caller(stream.caller());
    page.set_handler(absl::StrCat(stream.application(), "@", deps_.settings.node));
    page.set_method(stream.method());
  }
  if (end == nullptr && !wire::IsPeek(request)) NoteProgress(request.id(), read_bytes, stream);
  return page;
}

// Only a handler at the limit needs to know, so it is saved in steps and most pages cost no commit.
void ReplyReaders::NoteProgress(const wire::Id& call, uint64_t read_bytes, storage::ReplyStream& stream) {
  const uint64_t step = deps_.store.is_full() ? 0 : deps_.store.stream_limit() / 8;
  if (read_bytes <= stream.read_bytes() + step) return;
  stream.set_read_bytes(read_bytes);
  deps_.store.Save(call, stream);
}

void ReplyReaders::Finish(uint64_t serial, absl::StatusOr<wire::ReplyPage> page) {
  const OpenRead read = std::move(reads_.extract(serial).mapped());
  if (--reads_of_[read.connection] == 0) reads_of_.erase(read.connection);
  if (!page.ok()) return read.responder.Fail(page.status());
  wire::Answer answer;
  *answer.mutable_reply_page() = *std::move(page);
  read.responder.Pass(std::move(answer));
}

}  // namespace waybill::core
