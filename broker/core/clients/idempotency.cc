#include "broker/core/clients/idempotency.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/digest.h"
#include "rpc/wire/ids.h"
#include "waybill/address.h"

namespace waybill::core {
namespace {

std::string KeyOf(const std::string& application, const std::string& destination,
                  const wire::Message& message) {
  return records::FirstCallKey(application, destination, message.idempotency_key());
}

}  // namespace

bool Idempotency::IsNeededFor(const wire::Batch& batch) {
  return std::ranges::any_of(batch.messages(),
                             [](const auto& message) { return !message.idempotency_key().empty(); });
}

void Idempotency::LookUp(std::weak_ptr<void> owner, const std::string& application, const wire::Batch& batch,
                         std::function<void(const Found&)> then) {
  std::vector<std::string> keys;
  for (const wire::Message& message : batch.messages()) {
    commons_.effects.pending_bytes += wire::Weight(message);
    const size_t size = message.idempotency_key().size();
    if (size > 0 && size <= wire::kMaxKeyBytes)
      keys.push_back(KeyOf(application, batch.destination(), message));
  }
  commons_.effects.ReadThen(
      std::move(owner),
      [keys = std::move(keys)](const store::Reader& reader) -> absl::StatusOr<Found> {
        Found found;
        for (const std::string& key : keys) {
          auto kept = records::Get<storage::Kept>(reader, key);
          if (!kept.ok()) return kept.status();
          if (kept->has_value()) found[key] = **std::move(kept);
        }
        return found;
      },
      std::move(then));
}

Idempotency::Claim Idempotency::ClaimOf(const wire::Message& message) const {
  Claim claim{.key = KeyOf(message.source(), message.destination(), message), .call = {}};
  *claim.call.mutable_id() = message.id();
  claim.call.set_digest(
      Digest({message.topic(), message.method(), std::string_view("\0", 1), message.payload()}));
  if (message.rule() == wire::TRANSIENT) claim.call.set_boot(commons_.boot);
  return claim;
}

absl::StatusOr<std::optional<storage::FirstCall>> Idempotency::Original(const Claim& claim,
                                                                        const Found& found) const {
  storage::Kept kept;
  if (const auto written = commons_.effects.writes.find(claim.key);
      written != commons_.effects.writes.end()) {
    kept.ParseFromString(written->second.value_or(""));
  } else if (const auto read = found.find(claim.key); read != found.end()) {
    kept = read->second;
  }
  const storage::FirstCall& first = kept.first_call();
  // A transient message went with the memory that held it, and must not swallow its own resend.
  const bool lost = first.boot() != 0 && first.boot() != commons_.boot;
  if (!kept.has_first_call() || kept.until_steady_ms() <= commons_.now.steady || lost) return std::nullopt;
  if (first.digest() == claim.call.digest()) return first;
  return absl::AlreadyExistsError(absl::StrCat("the idempotency key was used for message ",
                                               wire::IdText(first.id()),
                                               ", which had another method or payload"));
}

void Idempotency::Grant(Claim claim) {
  storage::Kept kept;
  *kept.mutable_first_call() = std::move(claim.call);
  retention_.Keep(claim.key, kept, commons_.settings.keep_idempotency_keys);
}

}  // namespace waybill::core
