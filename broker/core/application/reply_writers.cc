#include "broker/core/application/reply_writers.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/limits.h"
#include "waybill/wire_id.h"

namespace waybill::core {
namespace {

constexpr uint64_t kMaxChunkBytes = uint64_t{64} << 10;
// How often it looks at the writes that wait.
constexpr Millis kWriteCheckInterval = 500;

absl::Status StaleToken() { return absl::AbortedError("the instance no longer holds the call"); }

uint64_t KeptBytes(const storage::ReplyStream& stream) { return stream.bytes() - stream.dropped_bytes(); }

void AnswerStored(const AdminResponder& responder, uint64_t items) {
  wire::Answer answer;
  answer.set_stored_replies(items);
  responder.Pass(std::move(answer));
}

}  // namespace

void ReplyWriters::Write(ConnectionId connection, const std::string& application, wire::ReplyWrite&& write,
                         const AdminResponder& responder) {
  Pending pending{connection, application, std::move(write), responder, deps_.now.steady};
  if (const absl::Status valid = Check(pending); !valid.ok()) return responder.Fail(valid);
  const MessageId call = FromWire(pending.write.id());
  if (const auto earlier = writes_.find(call); earlier != writes_.end()) {
    if (HeldCall(earlier->second) != nullptr)
      return responder.Fail(absl::InvalidArgumentError("another write for the call is under way"));
    Fail(earlier, StaleToken());
  }
  deps_.effects.pending_bytes += pending.write.ByteSizeLong();
  StartRead(writes_.emplace(call, std::move(pending)).first->second);
}

const wire::Message* ReplyWriters::HeldCall(const Pending& pending) const {
  const Application* application = deps_.applications.Find(pending.application);
  if (application == nullptr) return nullptr;
  const auto instance = application->instances().all().find(pending.connection);
  if (instance == application->instances().all().end()) return nullptr;
  const auto held = instance->second.held.find(pending.write.token());
  if (held == instance->second.held.end()) return nullptr;
  const wire::Message& call = held->second[0]->envelope();
  return wire::SameId(call.id(), pending.write.id()) ? &call : nullptr;
}

absl::Status ReplyWriters::Check(const Pending& pending) const {
  const wire::Message* call = HeldCall(pending);
  if (call == nullptr) return StaleToken();
  if (!call->stores_replies()) return absl::FailedPreconditionError("the call has no reply stream");
  if (pending.write.first() == 0 && !pending.write.items().empty())
    return absl::InvalidArgumentError("replies are numbered from 1");
  absl::Status status;
  for (const std::string& item : pending.write.items())
    status.Update(wire::CheckPayloadSize(item.size(), deps_.settings.max_message_bytes));
  return status;
}

void ReplyWriters::StartRead(Pending& pending) {
  pending.phase = Phase::kReading;
  pending.read = ++last_read_;
  pending.limit = deps_.store.stream_limit();
  pending.is_stale = false;
  deps_.effects.ReadThen(
      lifetime(),
      [call = pending.write.id(), limit = pending.limit](records::Reader& reader) {
        return ReadForWrite(reader, call, limit);
      },
      [this, call = FromWire(pending.write.id()), read = pending.read](Lookup& lookup) {
        const auto write = writes_.find(call);
        if (write != writes_.end() && write->second.read == read) OnLookup(write, lookup);
      });
}

// It erases down to three quarters of the limit, so that not every write has to.
ReplyWriters::Lookup ReplyWriters::ReadForWrite(records::Reader& reader, const wire::Id& call,
                                                uint64_t limit) {
  Lookup lookup{ReplyStore::Read(reader, call)};
  const storage::ReplyStream* stream = reader.Peek(lookup.found.stream);
  if (stream == nullptr || KeptBytes(*stream) < limit || stream->read_bytes() <= limit / 2) return lookup;
  const uint64_t until = std::min(stream->read_bytes() - (limit / 2), stream->bytes() - (limit / 4 * 3));
  if (until > stream->dropped_bytes())
    lookup.oldest = ReplyStore::ReadOldest(reader, call, *stream, until).items;
  return lookup;
}

void ReplyWriters::OnLookup(Writes::iterator write, Lookup& lookup) {
  Pending& pending = write->second;
  if (std::exchange(pending.limit, deps_.store.stream_limit()) != deps_.store.stream_limit())
    pending.is_stale = true;
  const wire::Message* call = HeldCall(pending);
  if (call == nullptr) return Fail(write, StaleToken());
  const store::Batch& gathered = deps_.effects.writes;
  if (lookup.found.stream.IsDamaged(gathered))
    return Fail(write, absl::DataLossError("the broker's store has lost the call's replies to damage"));
  if (lookup.found.end.Current(gathered) != nullptr) deps_.store.Reopen(call->id());

  storage::ReplyStream stream;
  if (const storage::ReplyStream* found = lookup.found.stream.Current(gathered)) {
    stream = *found;
    deps_.store.Drop(lookup.oldest, stream);
  }
  deps_.store.CountAsUnended(call->id(), stream);
  const uint64_t items_before = stream.items();
  const bool must_read_again = pending.is_stale || !lookup.oldest.empty();
  const bool has_gap = pending.write.first() > items_before + 1;
  const bool is_complete = !has_gap && AppendItems(pending, stream);
  if (stream.items() != items_before || !lookup.oldest.empty()) {
    stream.set_caller(call->source());
    stream.set_application(pending.application);
    stream.set_method(call->method());
    const Phase phase = std::exchange(pending.phase, Phase::kReading);
    deps_.store.Save(call->id(), stream);
    pending.phase = phase;
    pending.since = deps_.now.steady;
  }
  pending.is_full = deps_.store.is_full();
  stored_replies_ += stream.items() - items_before;
  if (has_gap) {
    return Fail(write,
                absl::FailedPreconditionError(absl::StrCat(
                    "reply ", pending.write.first(), " cannot follow the ", items_before, " stored ones")));
  }
  if (is_complete) {
    AnswerStored(pending.responder, stream.items());
    writes_.erase(write);
  } else if (must_read_again || stream.items() != items_before) {
    StartRead(pending);
  } else {
    Schedule();
  }
}

bool ReplyWriters::AppendItems(Pending& pending, storage::ReplyStream& stream) {
  auto& items = *pending.write.mutable_items();
  const uint64_t chunk_limit = std::min(kMaxChunkBytes, pending.limit / 8);
  const uint64_t skipped = stream.items() + 1 - pending.write.first();
  // Read replies may be in chunks that are too large to erase yet. One chunk may then pass the limit.
  const uint64_t unread = stream.bytes() - stream.read_bytes();
  bool may_pass_limit = unread == 0 || (unread < pending.limit / 2 && !deps_.store.is_full());
  for (int next = static_cast<int>(std::min<uint64_t>(skipped, items.size())); next < items.size();) {
    int end = next;
    uint64_t bytes = 0;
    do {
      bytes += ReplyStore::SizeOf(items[end++]);
    } while (end < items.size() && bytes + ReplyStore::SizeOf(items[end]) <= chunk_limit);
    if (!std::exchange(may_pass_limit, false) &&
        (deps_.store.is_full() || KeptBytes(stream) >= pending.limit)) {
      pending.phase = Phase::kWaitsForReader;
      return false;
    }
    // Streams stop early enough to leave room for outcomes.
    if (!deps_.disk.AllowsLookAhead(bytes)) {
      deps_.disk.ReportWaiting();
      pending.phase = Phase::kWaitsForDisk;
      return false;
    }
    storage::ReplyChunk chunk;
    for (; next < end; ++next) chunk.add_items(items[next]);
    deps_.store.Append(pending.write.id(), std::move(chunk), stream);
  }
  return true;
}

void ReplyWriters::Fail(Writes::iterator write, const absl::Status& why) {
  write->second.responder.Fail(why);
  writes_.erase(write);
}

void ReplyWriters::OnStreamChanged(const MessageId& call) {
  const auto write = writes_.find(call);
  if (write == writes_.end()) return;
  if (write->second.phase == Phase::kReading) {
    write->second.is_stale = true;
  } else {
    StartRead(write->second);
  }
}

void ReplyWriters::Step(Wakeup& wakeup) {
  if (writes_.empty()) return;
  const Millis now = deps_.now.steady;
  if (now < next_check_) return wakeup.AtSteady(next_check_);
  next_check_ = now + kWriteCheckInterval;
  wakeup.AtSteady(next_check_);
  const absl::Duration longest_wait = deps_.settings.keep_results;
  for (auto next = writes_.begin(); next != writes_.end();) {
    const auto write = next++;
    Pending& pending = write->second;
    if (pending.phase == Phase::kReading) continue;
    if (HeldCall(pending) == nullptr) {
      Fail(write, StaleToken());
    } else if (pending.phase == Phase::kWaitsForDisk || pending.limit != deps_.store.stream_limit() ||
               pending.is_full != deps_.store.is_full()) {
      StartRead(pending);
    } else if (absl::Milliseconds(now - pending.since) >= longest_wait) {
      Fail(write, absl::ResourceExhaustedError(absl::StrCat(
                      "the call's stored replies are at their limit, and nobody has read on for ",
                      absl::FormatDuration(longest_wait), " (keep_results)")));
    }
  }
}

void ReplyWriters::Describe(admin::NodeStatus& status) const {
  status.set_reply_stream_bytes(deps_.store.bytes());
  status.set_stored_replies(stored_replies_);
  status.set_waiting_reply_streams(static_cast<uint32_t>(std::ranges::count_if(
      writes_, [](const auto& write) { return write.second.phase != Phase::kReading; })));
}

void ReplyWriters::AnswerTrace(admin::Response&& response, const AdminResponder& responder) {
  if (!response.messages(0).message().stores_replies()) return responder.Answer(std::move(response));
  const wire::Id call = response.messages(0).message().id();
  deps_.effects.ReadThen(
      lifetime(), [call](records::Reader& reader) { return ReplyStore::Read(reader, call); },
      [this, call, response = std::move(response), responder](ReplyStore::Found& found) mutable {
        const storage::ReplyStream* stream = found.stream.Current(deps_.effects.writes);
        const auto write = writes_.find(FromWire(call));
        const Phase phase = write == writes_.end() ? Phase::kReading : write->second.phase;
        for (admin::MessageReport& report : *response.mutable_messages()) {
          if (stream != nullptr) report.set_stored_replies(stream->items());
          if (report.state() != admin::MessageReport::RUNNING || phase == Phase::kReading) continue;
          report.set_waiting_for(phase == Phase::kWaitsForDisk
                                     ? DiskBudget::kWaitReason
                                     : "a reader, since its stored replies are at their limit");
        }
        responder.Answer(std::move(response));
      });
}

}  // namespace waybill::core
