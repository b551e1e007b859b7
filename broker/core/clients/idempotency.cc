#include "broker/core/clients/idempotency.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/common/digest.h"
#include "broker/core/effects.h"
#include "broker/storage/store/store.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/limits.h"

namespace waybill::core {
namespace {

uint64_t DigestOf(const wire::Message& message, std::string_view payload) {
  return Digest({message.topic(), message.method(), std::string_view("\0", 1), payload});
}

// A call has only the digest of its bytes if those are canonical, or if the schema was not known.
bool IsSameRequest(const storage::FirstCall& first, const storage::FirstCall& repeat) {
  if (first.digest() == repeat.digest()) return true;
  return (first.has_canonical_digest() ? first.canonical_digest() : first.digest()) ==
         (repeat.has_canonical_digest() ? repeat.canonical_digest() : repeat.digest());
}

}  // namespace

bool Idempotency::IsNeededFor(const wire::Batch& batch) {
  return std::ranges::any_of(batch.messages(),
                             [](const auto& message) { return !message.idempotency_key().empty(); });
}

void Idempotency::LookUp(std::weak_ptr<void> owner, const std::string& application, const wire::Batch& batch,
                         std::function<void(Found&)> then) {
  Effects& effects = deps_.retention.effects;
  std::vector<std::string> keys;
  for (const wire::Message& message : batch.messages()) {
    effects.pending_bytes += wire::Weight(message);
    const size_t size = message.idempotency_key().size();
    if (size > 0 && size <= wire::kMaxKeyBytes)
      keys.push_back(records::FirstCallKey(application, batch.destination(), message.idempotency_key()));
  }
  effects.ReadThen(
      std::move(owner),
      [keys = std::move(keys)](records::Reader& reader) {
        Found found;
        for (const std::string& key : keys) found.emplace(key, reader.Get<storage::Retained>(key));
        return found;
      },
      std::move(then));
}

Idempotency::Claim Idempotency::ClaimOf(const wire::Message& message) {
  Claim claim{
      .key = records::FirstCallKey(message.source(), message.destination(), message.idempotency_key()),
      .call = {}};
  *claim.call.mutable_id() = message.id();
  claim.call.set_digest(DigestOf(message, message.payload()));
  const std::optional<std::string> canonical = encoder_.Encode(message.method(), message.payload());
  if (canonical && *canonical != message.payload())
    claim.call.set_canonical_digest(DigestOf(message, *canonical));
  if (message.rule() == wire::TRANSIENT) claim.call.set_boot(deps_.boot);
  return claim;
}

absl::StatusOr<std::optional<storage::FirstCall>> Idempotency::Original(const Claim& claim,
                                                                        Found& found) const {
  const store::Batch& pending = deps_.retention.effects.writes;
  const auto record = found.find(claim.key);
  if (record == found.end())
    return absl::AbortedError("the client has changed its name while the key was looked up");
  if (record->second.IsDamaged(pending))
    return absl::DataLossError("the broker's store is damaged where it would know this idempotency key");
  const storage::Retained* kept = record->second.Current(pending);
  if (kept == nullptr || kept->until_steady_ms() <= deps_.retention.now.steady) return std::nullopt;
  const storage::FirstCall& first = kept->first_call();
  // A restart has lost the transient message that used this key, so its repeat is a new message.
  if (first.boot() != 0 && first.boot() != deps_.boot) return std::nullopt;
  if (IsSameRequest(first, claim.call)) return first;
  return absl::AlreadyExistsError(absl::StrCat("the idempotency key was used for message ",
                                               wire::IdText(first.id()),
                                               ", which had another method or payload"));
}

void Idempotency::Grant(Claim claim) {
  storage::Retained kept;
  *kept.mutable_first_call() = std::move(claim.call);
  retention_.Keep(claim.key, kept);
}

}  // namespace waybill::core
