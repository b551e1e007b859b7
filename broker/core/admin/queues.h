#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "broker/core/application/directory.h"
#include "broker/core/network/transits.h"
#include "broker/core/queue/queue.h"

namespace waybill::core {

// Finds the node's queues by name, and says how a message in one stands.
class Queues {
 public:
  Queues(Commons& commons, Directory& directory, Transits& transits, Network& network)
      : commons_(commons), directory_(directory), transits_(transits), network_(network) {}

  Queue* Find(std::string_view name);
  // NOT_FOUND with the nearest name.
  absl::StatusOr<Queue*> Get(std::string_view name);
  // For a location that has just been read and has not moved. DATA_LOSS if its queue does not exist.
  absl::StatusOr<Queue*> OwnerOf(std::string_view location);
  // Whether a message may have left the location from which it has just been read.
  bool HasMoved(const std::string& location, uint64_t position);
  // In the order of their names.
  std::vector<Queue*> All();

  // The queues and positions at which a transient message is.
  std::vector<std::pair<Queue*, uint64_t>> TransientsOf(const wire::Id& id);

  // For a message that has just been read from `location`.
  admin::MessageReport Report(const std::string& location, storage::Stored stored);
  // For a message in memory.
  admin::MessageReport Report(const Queue& queue, const Entry& entry);

 private:
  void SetWaiting(const Queue& queue, admin::MessageReport& report);
  void SetState(const Queue& queue, const Entry& entry, admin::MessageReport& report);
  void SetRetrying(const Queue& queue, Millis steady, admin::MessageReport& report);

  Commons& commons_;
  Directory& directory_;
  Transits& transits_;
  Network& network_;
};

}  // namespace waybill::core
