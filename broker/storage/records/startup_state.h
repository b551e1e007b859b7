#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/storage/records/ages.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/migration.h"
#include "broker/storage/store/store.h"
#include "waybill/storage.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::records {

// A shipment that its neighbour has not confirmed.
struct SavedShipment {
  std::string neighbour;
  uint64_t lane = 0;
  uint64_t sequence = 0;
};

struct SavedQueue {
  storage::Queue record;
  Ages ages;
  // In the order of their lanes.
  std::vector<SavedShipment> shipments;
  // By number.
  std::map<uint32_t, storage::Fifo> fifos{};
};

struct SavedSession {
  storage::Session record;
  std::map<uint64_t, wire::Receipt> marks;
};

// An encoded storage::Schedule and its storage::ScheduleProgress, which is empty if it was lost.
struct SavedSchedule {
  std::string record;
  std::string progress;
};
using SavedSchedules = std::map<std::string, SavedSchedule, std::less<>>;

// What a node loads at its start. It does not grow with the backlog.
struct StartupState {
  storage::Node node;
  std::map<std::string, storage::Application> applications;
  std::map<std::string, SavedQueue, std::less<>> queues;
  std::map<uint64_t, SavedSession> sessions;
  uint64_t history_bytes = 0;
  // By retention index.
  std::map<Kind, uint64_t> retained_bytes;
  storage::AddedTopology added;
  SavedSchedules schedules;
  // By application: an encoded storage::PartitionedApplication.
  std::map<std::string, std::string> partitions;
  std::vector<wire::Advert> adverts;
  // By neighbour and lane.
  std::map<std::string, std::map<uint64_t, uint64_t>> link_marks;
  std::map<std::string, wire::LinkTotals> link_totals;
  // Set if the store was restored from a backup or repaired, and no node has run on it since.
  bool restored = false;
  bool migrated = false;
  // Damaged records that the node can do without.
  std::vector<std::string> damage;
};

// Whether this release reads a store with that value under Kind::kFormat.
absl::Status CheckFormatVersion(const std::string& text);

absl::StatusOr<bool> IsEmpty(const store::Reader& reader);

// Marks an empty store as the node's, and migrates one of an older format. Refuses one that has a newer
// format, is half restored, belongs to another node, or has damaged settings, counters or marks.
absl::StatusOr<StartupState> Load(store::Store& store, const std::string& node, const KeepTimes& keep = {});

}  // namespace waybill::records
