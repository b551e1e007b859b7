#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/storage/records/keys.h"
#include "waybill/message.pb.h"

namespace waybill::records {

// A value of one of the fields by which messages can be found.
struct SearchTerm {
  // These numbers go into stored hashes.
  enum class Field : char { kKey = 1, kIdempotencyKey = 2, kCorrelation = 3 };

  bool Matches(const wire::Message& envelope) const;

  Field field = Field::kKey;
  std::string value{};
};

// The keys, idempotency keys and correlation ids in one message list, as a 4-byte hash of each. A search
// reads these records, and then only the lists that have its hash. A list without such fields has no index.
class SearchIndex {
 public:
  void Add(const wire::Message& envelope) {
    if (!envelope.key().empty()) Add(SearchTerm::Field::kKey, envelope.key());
    if (!envelope.idempotency_key().empty())
      Add(SearchTerm::Field::kIdempotencyKey, envelope.idempotency_key());
    if (!envelope.correlation().empty()) Add(SearchTerm::Field::kCorrelation, envelope.correlation());
  }

  bool empty() const { return hashes_.empty(); }
  // The hashes, big-endian, in no order.
  const std::string& Encode() const { return hashes_; }

  static std::string HashOf(SearchTerm::Field field, std::string_view value);
  static bool Contains(std::string_view encoded, std::string_view hash);

 private:
  void Add(SearchTerm::Field field, std::string_view value);

  std::string hashes_;
};

// Also takes a prefix of locations.
inline std::string SearchIndexKey(std::string_view location) {
  return Key(Kind::kSearchIndex).Rest(location);
}

}  // namespace waybill::records
