#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reader.h"
#include "broker/storage/store/store.h"
#include "broker/tools/repair/report.h"

namespace waybill::repair {

// Reads the store that is being repaired, and knows which of its keys are damaged. After an error that is not
// damage it finds nothing more, and status() has the error.
class DamagedStore {
 public:
  using Visitor = absl::FunctionRef<void(std::string_view key, std::string_view value)>;

  DamagedStore(const store::Reader& store, bool has_older_values)
      : store_(store), has_older_values_(has_older_values), damage_(store.Damage()) {}

  const absl::Status& status() const { return status_; }

  std::optional<std::string> GetBytes(std::string_view key);
  void Scan(const std::string& prefix, Visitor visit);
  // The names that keys of this kind start with. Keys whose names are not text count as damaged.
  std::set<std::string> Names(records::Kind kind);

  // A value that does not parse counts as damaged.
  template <typename Value>
  std::optional<Value> Parse(std::string_view key, std::string_view bytes) {
    if (Value value; records::ParseValue(bytes, value)) return value;
    MarkDamaged(key);
    return std::nullopt;
  }
  template <typename Value>
  std::optional<Value> Get(std::string_view key) {
    const std::optional<std::string> bytes = GetBytes(key);
    return bytes ? Parse<Value>(key, *bytes) : std::nullopt;
  }

  void MarkDamaged(std::string_view key) { unusable_.emplace(key); }
  // Whether any key that starts with `prefix` may be lost.
  bool HasDamageUnder(const std::string& prefix) const;
  // Whether the key's last value may be lost, so that what Get() gives for it cannot be trusted.
  bool IsLost(const std::string& key) const;
  // Whether a value that was read for this key may be an older one.
  bool MayBeOlder(std::string_view key) const;

  // The lost records, other than messages and the records that a repair rebuilds.
  std::vector<Loss> Losses() const;

 private:
  const store::Reader& store_;
  const bool has_older_values_;
  const std::vector<store::DamagedRange> damage_;
  // Keys whose values are readable and make no sense.
  std::set<std::string, std::less<>> unusable_;
  absl::Status status_;
};

}  // namespace waybill::repair
