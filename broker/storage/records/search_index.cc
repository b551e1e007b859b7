#include "broker/storage/records/search_index.h"

#include <algorithm>
#include <cstring>

#include "rpc/wire/digest.h"

namespace waybill::records {
namespace {

constexpr size_t kHashBytes = 4;
// Neighbouring messages often share a value. Looking further back would cost more than it saves.
constexpr size_t kRecentHashBytes = 4 * kHashBytes;

}  // namespace

bool SearchTerm::Matches(const wire::Message& envelope) const {
  if (field == Field::kKey) return envelope.key() == value;
  return (field == Field::kIdempotencyKey ? envelope.idempotency_key() : envelope.correlation()) == value;
}

std::string SearchIndex::HashOf(SearchTerm::Field field, std::string_view value) {
  const char tag = static_cast<char>(field);
  const uint64_t digest = wire::Digest({std::string_view(&tag, 1), value});
  const uint64_t folded = digest ^ (digest >> 32U);
  return {static_cast<char>(folded >> 24U), static_cast<char>(folded >> 16U), static_cast<char>(folded >> 8U),
          static_cast<char>(folded)};
}

bool SearchIndex::Contains(std::string_view encoded, std::string_view hash) {
  for (size_t i = 0; i + kHashBytes <= encoded.size(); i += kHashBytes) {
    if (std::memcmp(&encoded[i], hash.data(), kHashBytes) == 0) return true;
  }
  return false;
}

void SearchIndex::Add(SearchTerm::Field field, std::string_view value) {
  const std::string hash = HashOf(field, value);
  const size_t recent = hashes_.size() - std::min(hashes_.size(), kRecentHashBytes);
  if (!Contains(std::string_view(hashes_).substr(recent), hash)) hashes_ += hash;
}

}  // namespace waybill::records
