#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "absl/container/btree_set.h"
#include "broker/core/agenda.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "rpc/wire/names.h"

namespace waybill::core {

// What all parts of one node share.
struct Commons {
  // Where a transient message is, since the store has no locator for it: stream and number of its id,
  // then queue and position.
  using TransientPlace = std::tuple<uint64_t, uint64_t, std::string_view, uint64_t>;

  Commons(Settings initial, uint64_t seed) : settings(std::move(initial)), random(seed) {}

  void Log(Severity severity, std::string text) { effects.notices.push_back({severity, std::move(text)}); }

  // For a sign that some store has lost what it committed.
  void Alarm(std::string text) {
    constexpr size_t kMaxAlarms = 20;
    if (std::erase(alarms, text) == 0 && alarms.size() == kMaxAlarms) alarms.pop_front();
    alarms.push_back(text);
    Log(Severity::kError, std::move(text));
  }

  // Whether a list of nodes and fleets takes in this node. An empty one does.
  bool IsHere(const google::protobuf::RepeatedPtrField<std::string>& nodes) const {
    return nodes.empty() || std::ranges::any_of(nodes, [&](const auto& node) {
             return wire::NodeMatches(node, settings.node);
           });
  }

  // Whether a client's message of this size keeps the disk above its watermark.
  bool HasDiskFor(uint64_t bytes) const {
    return !disk_free ||
           *disk_free >= settings.disk_reserve_bytes + committing_bytes + effects.pending_bytes + bytes;
  }

  Settings settings;
  // Its steady clock runs on across restarts.
  Now now;
  // The only source of chance, so that a simulation repeats from its seed.
  std::mt19937_64 random;
  // New whenever the node's memory is.
  const uint64_t boot = random();
  Effects effects;
  Agenda agenda;

  admin::NodeStatus::Disk disk = admin::NodeStatus::OPEN;
  // As of the last job at the store, and what the present one adds.
  std::optional<uint64_t> disk_free;
  uint64_t committing_bytes = 0;
  // The weight of the messages in memory: copies of stored ones, and transient ones.
  uint64_t cached_bytes = 0;
  uint64_t transient_bytes = 0;
  absl::btree_set<TransientPlace> transients;
  std::deque<std::string> alarms;
};

}  // namespace waybill::core
