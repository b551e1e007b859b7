// Reads what is left of a table file. RocksDB's own readers stop at the first damaged block, need the file's
// footer and index, and do not show erasures.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "broker/storage/store/rocksdb_manifest.h"

namespace waybill::store {

// A table with this property has no block whose keys differ in their first byte.
inline constexpr std::string_view kOneKindPerBlockProperty = "waybill.one.kind.per.block";

// The keys from `begin` up to but not including `end`.
struct KeyRange {
  bool operator==(const KeyRange&) const = default;
  bool Contains(std::string_view key) const { return begin <= key && key < end; }

  std::string begin;
  std::string end;
};

// Gets a key with its latest value in the table, or with nothing if the table has its erasure.
using TableVisitor = absl::FunctionRef<void(std::string_view key, std::optional<std::string_view> value)>;

// Visits the keys of the intact blocks in order, and returns the ranges in which keys may be lost. A file
// that is missing counts as empty.
absl::StatusOr<std::vector<KeyRange>> ReadTable(const std::filesystem::path& folder, const TableInfo& table,
                                                TableVisitor visit);

}  // namespace waybill::store
