#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/message_reader.h"
#include "broker/storage/records/reader.h"

namespace waybill::core {

// How far an admin request has come through the messages it is about. A client holds it between requests.
//
// It goes through a list of key prefixes in turn, and last through the transient messages in memory.
class ScanCursor {
 public:
  struct Page : records::Page<records::FoundMessage> {
    // The key of the record under the cursor's prefix that led to an item.
    const std::string& SourceOf(size_t item) const {
      return hits.empty() ? items[item].location : hits[item];
    }

    // In a search, that key for each item.
    std::vector<std::string> hits{};
  };

  // What a cursor looks for under a prefix of search indexes, and under one of locators.
  struct Search {
    records::SearchTerm term{};
    wire::Id id{};
  };

  static absl::StatusOr<ScanCursor> Resume(std::vector<std::string> prefixes, const std::string& cursor);

  // Empty at the end.
  std::string Encode() const;
  bool in_memory() const { return stage_ == prefixes_.size(); }

  // Reads a bounded page of messages. It skips prefixes that hold none.
  Page Read(records::MessageReader& reader);
  void SetSearch(Search search) { search_ = std::move(search); }
  // Moves past a page that Read() gave.
  void Pass(const std::optional<std::string>& next);

  // Stops inside a record. `mark` says where.
  void StopAt(const std::string& location, uint64_t mark);
  // The mark for that location, or zero.
  uint64_t MarkIn(const std::string& location) const { return location == key_ ? mark_ : 0; }
  const std::string& key() const { return key_; }
  void End() { stage_ = prefixes_.size() + 1; }

 private:
  Page ReadStage(records::MessageReader& reader) const;

  std::optional<Search> search_;
  std::vector<std::string> prefixes_;
  size_t stage_ = 0;
  uint64_t mark_ = 0;
  std::string key_;
};

}  // namespace waybill::core
