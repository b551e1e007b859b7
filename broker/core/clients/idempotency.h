#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "broker/core/application/catalog_publisher.h"
#include "broker/core/calls/retention.h"
#include "broker/core/clients/canonical_encoder.h"
#include "broker/core/settings.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reader.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/storage.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Remembers which message first used each idempotency key, for each sending application and address.
class Idempotency {
 public:
  struct Deps {
    const Settings& settings;
    Retention::Deps retention;
    const CatalogPublisher& catalog;
    // New whenever the node's memory is.
    uint64_t boot;
  };

  // What the store had for a batch's keys.
  using Found = std::map<std::string, records::StoreValue<storage::Retained>>;

  // One message's use of a key.
  struct Claim {
    std::string key;
    storage::FirstCall call;
  };

  Idempotency(const Deps& deps, const records::StartupState& saved)
      : deps_(deps),
        retention_(deps.retention, records::Kind::kFirstCallAges, deps.settings.keep_idempotency_keys, saved),
        encoder_(deps.catalog) {}

  static bool IsNeededFor(const wire::Batch& batch);
  // Reads what the batch's keys stand for. Lookups finish in the order in which they began.
  void LookUp(std::weak_ptr<void> owner, const std::string& application, const wire::Batch& batch,
              std::function<void(Found&)> then);

  // For a message whose origin is set.
  Claim ClaimOf(const wire::Message& message);
  // The earlier message that the claim repeats, if any. ALREADY_EXISTS if that was another request.
  absl::StatusOr<std::optional<storage::FirstCall>> Original(const Claim& claim, Found& found) const;
  void Grant(Claim claim);
  // Takes a record from another node of a partitioned application.
  void Adopt(const std::string& key, storage::Retained& value, Millis age) {
    retention_.Adopt(key, value, age);
  }

  CanonicalEncoder& encoder() { return encoder_; }
  void OnSettingsChanged() { retention_.Schedule(); }

 private:
  const Deps deps_;
  Retention retention_;
  CanonicalEncoder encoder_;
};

}  // namespace waybill::core
