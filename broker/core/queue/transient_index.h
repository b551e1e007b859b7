#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/btree_set.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Finds transient messages by their ids. Stored messages have locators in the store instead.
class TransientIndex {
 public:
  struct Location {
    std::string_view queue;
    uint64_t position;
  };

  bool empty() const { return index_.empty(); }

  // `queue` must stay valid until Remove().
  void Add(const wire::Id& id, Location location) {
    index_.emplace(id.stream(), id.number(), location.queue, location.position);
  }
  void Remove(const wire::Id& id, Location location) {
    index_.erase({id.stream(), id.number(), location.queue, location.position});
  }

  // The messages with this stream and number, of whichever node.
  std::vector<Location> Find(const wire::Id& id) const {
    std::vector<Location> found;
    for (auto next = index_.lower_bound({id.stream(), id.number(), {}, 0}); next != index_.end(); ++next) {
      const auto& [stream, number, queue, position] = *next;
      if (stream != id.stream() || number != id.number()) break;
      found.push_back({queue, position});
    }
    return found;
  }

  std::optional<Location> FindAnyOfStream(uint64_t stream) const {
    const auto first = index_.lower_bound({stream, 0, {}, 0});
    if (first == index_.end() || std::get<0>(*first) != stream) return std::nullopt;
    return Location{std::get<2>(*first), std::get<3>(*first)};
  }

 private:
  absl::btree_set<std::tuple<uint64_t, uint64_t, std::string_view, uint64_t>> index_;
};

}  // namespace waybill::core
