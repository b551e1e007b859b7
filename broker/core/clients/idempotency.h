#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "broker/core/calls/retention.h"
#include "broker/core/commons.h"

namespace waybill::core {

// Remembers which message first used each idempotency key, for each sending application and address.
class Idempotency {
 public:
  // What the store had for a batch's keys.
  using Found = std::map<std::string, storage::Kept>;

  // One message's use of a key.
  struct Claim {
    std::string key;
    storage::FirstCall call;
  };

  Idempotency(Commons& commons, Retention& retention) : commons_(commons), retention_(retention) {}

  static bool IsNeededFor(const wire::Batch& batch);
  // Reads what the batch's keys stand for. Look-ups finish in the order they began.
  void LookUp(std::weak_ptr<void> owner, const std::string& application, const wire::Batch& batch,
              std::function<void(const Found&)> then);

  // For a message that has its postmark.
  Claim ClaimOf(const wire::Message& message) const;
  // The earlier message that the claim repeats, if any. ALREADY_EXISTS if that had another payload.
  absl::StatusOr<std::optional<storage::FirstCall>> Original(const Claim& claim, const Found& found) const;
  void Grant(Claim claim);

 private:
  Commons& commons_;
  Retention& retention_;
};

}  // namespace waybill::core
