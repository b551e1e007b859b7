#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "broker/core/account.h"
#include "rpc/wire/names.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

class RequestEncoder;

inline constexpr uint64_t kMiB = uint64_t{1} << 20;

// A partitioned application subscribes on its first node alone, so that it gets each event once.
inline bool TakesEventsOn(const admin::ApplicationSettings& application, const std::string& node) {
  return application.partitions() == 0 || application.nodes().empty() || application.nodes(0) == node;
}

// What the configuration file says about a node's behaviour.
struct Settings {
  // Whether a list of nodes and fleets includes this node. An empty one does.
  bool IncludesThisNode(const google::protobuf::RepeatedPtrField<std::string>& patterns) const {
    return patterns.empty() || std::ranges::any_of(patterns, [&](const std::string& pattern) {
             return wire::NodeMatches(pattern, node);
           });
  }

  std::string node = "local";
  // Once there is any, only these and the ones added through the admin API exist.
  std::vector<admin::ApplicationSettings> applications{};
  std::vector<admin::NodeSettings> nodes{};
  std::vector<admin::RouteSettings> routes{};
  // Once there is any, every client needs one.
  std::vector<Account> accounts{};
  // Whether neighbours have proved their names, so that a leaf can be restricted to sending in its own.
  bool links_are_proved = false;
  // Counts clients, and not links.
  uint32_t max_connections = 10'000;
  // A message that has passed this many nodes becomes a dead letter.
  int hop_limit = 32;
  // What may wait here for one application on another node; past it, sends there are held back.
  uint64_t transit_bytes = 1024 * kMiB;

  // The largest payload of a message or a reply.
  uint64_t max_message_bytes = 64 * kMiB;
  // For the heads of all queues together. The rest of the backlog is on disk only.
  uint64_t cache_bytes = 64 * kMiB;
  // For all transient messages together; past it they are refused.
  uint64_t transient_bytes = 256 * kMiB;
  // Persistent sends are refused while the disk has less room than this. DiskBudget says who may use it.
  uint64_t disk_reserve_bytes = 256 * kMiB;

  absl::Duration keep_results = absl::Hours(24);
  // For all kept results together. Past it fetched results go first, and then the oldest replies.
  uint64_t results_bytes = 1024 * kMiB;
  // For the stored replies of one call, and for those of all calls. They are kept as long as results.
  uint64_t max_stream_bytes = 64 * kMiB;
  uint64_t streams_bytes = 1024 * kMiB;
  // How long a node remembers where it routed a saga's request, and that a request has been undone.
  absl::Duration keep_undo_records = absl::Hours(24 * 30);
  absl::Duration keep_idempotency_keys = absl::Hours(24);
  // How long a client may stay away and still resume without doubt about its last sends.
  absl::Duration keep_sessions = absl::Hours(24 * 7);
  // What became of ended messages is kept until either limit is reached.
  absl::Duration keep_history = absl::Hours(24);
  uint64_t history_bytes = 64 * kMiB;
  // The same for the records of how sagas ended.
  absl::Duration keep_ended_sagas = absl::Hours(24 * 7);
  uint64_t ended_sagas_bytes = 64 * kMiB;
  // The same for ended runs of workflows, with their journals.
  absl::Duration keep_ended_runs = absl::Hours(24 * 7);
  uint64_t ended_runs_bytes = 1024 * kMiB;
  // How long a signal waits for its run to start.
  absl::Duration keep_early_signals = absl::Hours(1);

  // Whether the node makes spans, and for which share of the calls that come without a trace context.
  bool makes_spans = false;
  double trace_sample = 0.01;

  std::vector<admin::ScheduleSettings> schedules{};
  // The shell supplies it, for schedules whose requests are in JSON.
  std::shared_ptr<RequestEncoder> request_encoder{};
  // Whether deliveries carry the node's time, for a clock that is not the machine's.
  bool delivers_time = false;
};

}  // namespace waybill::core
