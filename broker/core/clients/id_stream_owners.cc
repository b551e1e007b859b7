#include "broker/core/clients/id_stream_owners.h"

#include <utility>

#include "broker/core/common/digest.h"
#include "broker/core/queue/queue.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/message_reader.h"
#include "broker/storage/records/reader.h"
#include "waybill/storage.pb.h"

namespace waybill::core {
namespace {

// A stream's owner never changes, so what this finds cannot be stale.
std::optional<std::string> OwnerInStore(records::MessageReader& reader, const std::string& node,
                                        uint64_t stream) {
  records::Range results =
      records::Range::Under(records::Key(records::Kind::kResult).Name(node).Number(stream));
  results.max_keys = 1;
  for (const auto& fetched : reader.GetPage<storage::Retained>(results).items) {
    const storage::Retained* kept = reader.Peek(fetched);
    if (kept == nullptr) continue;
    const std::string& caller = kept->has_result() ? kept->result().caller() : kept->caller();
    if (!caller.empty()) return caller;
  }
  return reader.SourceOfStream(node, stream);
}

}  // namespace

void IdStreamOwners::Claim(uint64_t stream, const std::string& application) {
  ++owners_.try_emplace(stream, Owner{application}).first->second.sessions;
}

std::optional<std::string> IdStreamOwners::OwnerInMemory(uint64_t stream) const {
  if (const auto owner = owners_.find(stream); owner != owners_.end()) return owner->second.application;
  const auto transient = deps_.queues.transients().FindAnyOfStream(stream);
  if (!transient) return std::nullopt;
  return deps_.queues.Find(transient->queue)->entries().Find(transient->position)->envelope().source();
}

void IdStreamOwners::LookUp(std::weak_ptr<void> owner, const std::string& application, uint64_t picked,
                            Streams& streams) {
  deps_.effects.ReadThen(
      std::move(owner),
      [node = deps_.settings.node, picked](records::MessageReader& reader) {
        return OwnerInStore(reader, node, picked);
      },
      [this, application, picked, &streams,
       before = OwnerInMemory(picked)](const std::optional<std::string>& stored) {
        if (streams.contains(picked)) return;
        const std::string used_by =
            OwnerInMemory(picked).value_or(before.value_or(stored.value_or(application)));
        // The replacement is a hash, and so is the same after a restart. That way a repeated message keeps
        // its id.
        const uint64_t stream =
            used_by == application ? picked : Digest({application, records::EncodeNumber(picked)});
        streams[picked] = stream;
        Claim(stream, application);
      });
}

void IdStreamOwners::Restore(const std::string& application, uint64_t stream, Streams& streams) {
  streams[stream] = stream;
  Claim(stream, application);
}

void IdStreamOwners::Release(const Streams& streams) {
  for (const auto& [picked, stream] : streams) {
    if (const auto owner = owners_.find(stream); --owner->second.sessions == 0) owners_.erase(owner);
  }
}

}  // namespace waybill::core
