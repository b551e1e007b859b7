#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/storage/records/ages.h"
#include "broker/storage/records/reading.h"
#include "broker/storage/store/store.h"
#include "waybill/storage.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::records {

struct SavedQueue {
  storage::Queue record;
  Ages ages;
  std::map<std::string, storage::BlockedKey> blocked_keys;
  // Shipments that have not landed, in the order of their lanes.
  std::vector<Record> shipped;
};

struct SavedSession {
  storage::Session record;
  std::map<uint64_t, wire::Receipt> marks;
};

// What a node keeps in memory from its start. It does not grow with the backlog.
struct Snapshot {
  storage::Node node;
  std::map<std::string, storage::Application> applications;
  std::map<std::string, SavedQueue, std::less<>> queues;
  std::map<uint64_t, SavedSession> sessions;
  uint64_t history_bytes = 0;
  storage::Added added;
  std::vector<wire::Advert> adverts;
  // By neighbour and lane.
  std::map<std::string, std::map<uint64_t, uint64_t>> link_marks;
};

// Whether this release reads a store with that value under Kind::kFormat.
absl::Status CheckFormatVersion(const std::string& text);

absl::StatusOr<bool> IsEmpty(const store::Reader& reader);

// Marks an empty store as the node's. Refuses one in a newer format, half restored, or of another node.
absl::StatusOr<Snapshot> Load(store::Store& store, const std::string& node);

}  // namespace waybill::records
